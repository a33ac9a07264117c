# An administrator applies this grant. It lets the namespace default run its own templates, as one
# service role, and with SNS resources only.
apiVersion: aws.ebbtide.io/v1alpha1
kind: NamespaceGrant
metadata:
  name: default-stacks
spec:
  namespaces: [default]
  kinds: [Stack]
  maxCount: {Stack: 5}
  stack:
    roleArn: arn:aws:iam::111122223333:role/ebbtide-stacks/default
    resourceTypes: ["AWS::SNS::*"]
---
# The team applies this Stack. Its outputs are written to the Secret alerts.
apiVersion: aws.ebbtide.io/v1alpha1
kind: Stack
metadata:
  name: alerts
  namespace: default
spec:
  template: |
    Parameters:
      Title: {Type: String}
    Resources:
      Topic:
        Type: AWS::SNS::Topic
        Properties: {DisplayName: !Ref Title}
    Outputs:
      TopicArn: {Value: !Ref Topic}
  parameters:
    - {name: Title, value: Shop}
  statusOutputs: [TopicArn]
