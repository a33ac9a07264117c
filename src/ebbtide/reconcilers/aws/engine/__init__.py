"""This package creates, updates and publishes a stack. It knows a kind only as an `AwsKind`."""
