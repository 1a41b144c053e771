apiVersion: v2
name: greeter
version: 0.1.0
