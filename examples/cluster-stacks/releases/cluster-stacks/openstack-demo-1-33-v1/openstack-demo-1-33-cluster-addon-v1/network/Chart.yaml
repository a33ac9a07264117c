apiVersion: v2
name: network
version: 1.0.0
appVersion: "1.0"
description: This chart stands in for a CNI. Its image does not exist.
