# Apart from the other tools, since its libraries would hold theirs back.
channels: [conda-forge, nodefaults]
dependencies:
  - mysql-client=8.4.2
  - mysql-server=8.4.2
