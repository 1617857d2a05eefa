apiVersion: v2
name: allot
description: A batch scheduler with queues, fair shares and gangs
type: application
version: 0.1.0
appVersion: v0.1.0
# Readers reach the core by a port forward over WebSockets.
kubeVersion: ">=1.31.0-0"
keywords: [scheduler, batch, gang, queue]
