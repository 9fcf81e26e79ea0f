# The image that you built from deploy/Dockerfile. The tag is the chart's appVersion unless you set it.
image:
  repository: skill-registry
  tag: ""
replicas: 2

publicUrl: https://skills.example.com
storageUrl: s3://skills

# An existing Secret, whose keys become variables: REGISTRY_DATABASE_URL, REGISTRY_ADMIN_TOKEN and the AWS_* ones.
settingsSecret: skill-registry
# An existing Secret with the key `signing-key.pem`, from `openssl genpkey -algorithm ed25519`. Empty for a mirror.
signingKeySecret: skill-registry-signing-key
# Further variables. Set REGISTRY_TRUSTED_PROXY to your ingress's range, or all strangers share one rate limit.
env: {}

serviceAccountName: ""
ingress:
  enabled: false
  className: ""
  tlsSecret: skill-registry-tls
  # It must let bodies of 60 MB through.
  annotations: {}

resources:
  requests:
    cpu: 250m
    memory: 256Mi
  limits:
    memory: 1Gi
