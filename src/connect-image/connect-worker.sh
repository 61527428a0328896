#!/bin/sh
# Runs Kafka Connect from the folder that `indexpipe configure-worker` has filled.
set -eu
folder=${1:?Usage: connect-worker FOLDER}
cd "${CONNECT_HOME:-/opt/connect}"

# Secrets go through the environment, since Connect logs its command line. Java decodes it by the locale.
export LC_ALL=C.UTF-8
for file in "$folder"/environment/*; do
  value=$(cat "$file")
  export "${file##*/}=$value"
done

exec java -XX:+UseSerialGC -Xms64m -XX:MaxRAMPercentage=60 -XX:+ExitOnOutOfMemoryError -XX:-UsePerfData \
  --enable-native-access=ALL-UNNAMED -Djava.io.tmpdir="$folder" -Dlog4j2.configurationFile=log4j2.properties \
  "@$folder/java.options" -cp 'libs/*' org.apache.kafka.connect.cli.ConnectDistributed "$folder/worker.properties"
