# What tests/chart and the release workflow are checked with. Argo CD embeds Lua 5.1.
channels: [conda-forge, nodefaults]
dependencies:
  - actionlint=1.7.12
  - go-yq=4.53.2
  - lua=5.1.5
