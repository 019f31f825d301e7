version: 1
libraries:
  # From a repository: {git: https://example.com/platform.git, ref: v1, allow: [cluster]}
  platform: {path: ../../platform, allow: [cluster]}
