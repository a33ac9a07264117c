"""This package lists, downloads and reads releases, and decides which ones a stack keeps."""
