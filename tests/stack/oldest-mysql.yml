# The oldest MySQL that is supported.
channels: [conda-forge, nodefaults]
dependencies:
  - mysql-server=8.0.33
