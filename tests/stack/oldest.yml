# The oldest PostgreSQL that is supported.
channels: [conda-forge, nodefaults]
dependencies:
  - postgresql=14.23
