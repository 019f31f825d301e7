version: 1
minRrunVersion: 0.1.0
