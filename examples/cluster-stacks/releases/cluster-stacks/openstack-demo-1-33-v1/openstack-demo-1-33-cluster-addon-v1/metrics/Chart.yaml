apiVersion: v2
name: metrics
version: 1.0.0
appVersion: "1.0"
description: This chart stands in for a metrics server. Its image does not exist.
