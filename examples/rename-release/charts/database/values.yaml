# The name of the PersistentVolumeClaim. By default it follows the release's name.
claim: ""
