# shellcheck shell=bash
# A private CA, certificates and passwords, made anew for each run.

openssl() { "$TOOLS/bin/openssl" "$@"; }

secret() { cat "$STACK_RUN/secrets/$1"; }

# certificate NAME COMMON_NAME [OPTION...]: keys come out as PKCS#8.
certificate() {
  quietly openssl req -config /dev/null -x509 -days 825 -newkey rsa:2048 -noenc \
    -keyout "$STACK_TLS/$1.key" -out "$STACK_TLS/$1.crt" -subj "/CN=$2" "${@:3}"
}

# leaf NAME COMMON_NAME USAGE SAN
leaf() {
  certificate "$1" "$2" -CA "$STACK_TLS/ca.crt" -CAkey "$STACK_TLS/ca.key" \
    -addext basicConstraints=CA:FALSE -addext "extendedKeyUsage=$3" -addext "subjectAltName=$4"
}

make_credentials() {
  local name
  mkdir -p "$STACK_TLS"
  certificate ca "indexpipe test CA" -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign
  # No IP address, so that tests can see host name verification fail on 127.0.0.1.
  leaf server localhost serverAuth DNS:localhost
  leaf client indexpipe clientAuth DNS:indexpipe
  leaf kubernetes kubernetes serverAuth IP:127.0.0.1

  install -d -m 700 "$STACK_RUN/secrets"
  quietly openssl genrsa -out "$STACK_RUN/secrets/service-accounts.key" 2048
  for name in postgres mysql kafka kubernetes search; do
    openssl rand -hex 16 >"$STACK_RUN/secrets/$name"
  done
}
