apiVersion: v2
name: skill-registry
description: A self-hosted registry for AI-agent skills, on your own PostgreSQL and S3
type: application
version: 0.2.0
appVersion: 0.2.0
