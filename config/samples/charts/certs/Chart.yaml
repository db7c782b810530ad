apiVersion: v2
name: certs
description: Has the shape of an add-on such as cert-manager, and does nothing
version: 1.0.0
