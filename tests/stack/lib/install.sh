# shellcheck shell=bash
# Downloads the pinned programs, each set into a folder named after the file that pins it.

TOOLS=$CACHE/tools-$(digest <"$STACK_SRC/environment.yml")
CHECKERS=$CACHE/checkers-$(digest <"$STACK_SRC/checkers.yml")
PROMTOOL=$CACHE/promtool
KAFKA_JARS=$CACHE/kafka-$(digest <"$STACK_SRC/kafka/pom.xml")
MYSQL_HOME=$CACHE/mysql-$(digest <"$STACK_SRC/mysql.yml")
OLDEST_MYSQL=$CACHE/mysql-$(digest <"$STACK_SRC/oldest-mysql.yml")
OLDEST_POSTGRES=$CACHE/postgres-$(digest <"$STACK_SRC/oldest.yml")
PATRONI=$CACHE/patroni-$(digest <"$STACK_SRC/patroni.txt")
BROKER_PLUGINS=$CACHE/broker-plugins-$(cat "$STACK_SRC"/kafka/*.java | digest)
CONNECT_IMAGE=$CHECKOUT/src/connect-image
CONNECT_PLUGINS=$CACHE/debezium-$(cat "$STACK_SRC/debezium/pom.xml" "$CONNECT_IMAGE/mysql/pom.xml" | digest)
CONNECT_HOME=$CACHE/connect-$(cat "$CONNECT_IMAGE"/{pom.xml,mysql/pom.xml,log4j2.properties} | digest)
ELASTICSEARCH=$CACHE/elasticsearch-$(digest <"$STACK_SRC/elasticsearch/pom.xml")
OPENSEARCH=$CACHE/opensearch-$(cat "$STACK_SRC"/{environment.yml,opensearch/pom.xml} | digest)
MODEL_HOME=$CACHE/model-$(digest <"$STACK_SRC/model/requirements.txt")

# install_once DIR COMMAND...: a marker tells a whole install from an interrupted one.
install_once() (
  local dir=$1
  shift
  [[ ! -e $dir/.complete ]] || return 0
  open_cache
  lock "$dir.lock"
  [[ ! -e $dir/.complete ]] || return 0
  say "installing $dir"
  rm -rf "$dir"
  "$@"
  touch "$dir/.complete"
)

# fetch_conda FILE DIR
fetch_conda() {
  need micromamba "Install it: https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
  quietly micromamba create --yes --prefix "$2" --file "$STACK_SRC/$1"
}

fetch_tools() { fetch_conda environment.yml "$TOOLS"; }

# fetch_maven PROJECT GOAL DIR
fetch_maven() {
  need mvn "$(debian_hint maven)"
  quietly mvn --batch-mode --quiet --file "$STACK_SRC/$1/pom.xml" \
    "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:$2" \
    -DincludeScope=runtime -DoutputDirectory="$3" -DmarkersDirectory="$3/.markers"
}

fetch_connect_plugins() {
  fetch_maven debezium copy-dependencies "$CONNECT_PLUGINS/postgres"
  cp -r "$CONNECT_HOME/plugins/debezium-connector-mysql" "$CONNECT_PLUGINS/mysql"
}

# What Dockerfile.connect puts in /opt/connect.
fetch_connect_home() {
  quietly mvn --batch-mode --quiet --file "$CONNECT_IMAGE/pom.xml" -Dinto="$CONNECT_HOME" process-resources
  quietly mvn --batch-mode --quiet --file "$CONNECT_IMAGE/mysql/pom.xml" -Dinto="$CONNECT_HOME" process-resources
  cp "$CONNECT_IMAGE/log4j2.properties" "$CONNECT_HOME"
}

fetch_patroni() {
  quietly "$TOOLS/bin/python" -m venv "$PATRONI"
  quietly "$PATRONI/bin/pip" install --requirement "$STACK_SRC/patroni.txt"
}

fetch_opensearch() {
  local plugin=$OPENSEARCH/plugins/opensearch-knn
  cp -r "$TOOLS/libexec/opensearch" "$OPENSEARCH"
  fetch_maven opensearch unpack-dependencies "$plugin"
  rm -r "$plugin/.markers"
}

fetch_model() {
  quietly "$TOOLS/bin/python" -m venv "$MODEL_HOME"
  quietly "$MODEL_HOME/bin/pip" install --requirement "$STACK_SRC/model/requirements.txt"
  quietly "$MODEL_HOME/bin/hf" download Xenova/all-MiniLM-L6-v2 tokenizer.json onnx/model.onnx onnx/model_quantized.onnx \
    --local-dir "$MODEL_HOME/weights"
}

install_mysql() { install_once "$MYSQL_HOME" fetch_conda mysql.yml "$MYSQL_HOME"; }

install_oldest_postgres() { install_once "$OLDEST_POSTGRES" fetch_conda oldest.yml "$OLDEST_POSTGRES"; }

# conda-forge's Prometheus lacks promtool. The system's package is only unpacked: installing it would start a server.
fetch_promtool() {
  need apt-get "Without it, put promtool on the PATH yourself: it comes with Prometheus."
  local package=promtool apt=(-o "Dir::State::Lists=$PROMTOOL/apt" -o "Dir::Cache=$PROMTOOL/apt")
  mkdir -p "$PROMTOOL/apt/partial"
  cd "$PROMTOOL/apt" || return
  quietly apt-get "${apt[@]}" update
  apt-cache "${apt[@]}" show promtool 2>/dev/null | grep -x 'Package: promtool' >/dev/null || package=prometheus
  quietly apt-get "${apt[@]}" download "$package"
  dpkg-deb --extract ./*.deb .
  mv usr/bin/promtool "$PROMTOOL"
  rm -rf "$PROMTOOL/apt"
}

install_tools() {
  install_once "$TOOLS" fetch_tools
  install_once "$CHECKERS" fetch_conda checkers.yml "$CHECKERS"
}

# promtool is fetched only when it is run, so that the rest works on a system without apt.
exec_tool() {
  install_tools
  if [[ ${1:-} == promtool ]] && ! command -v promtool >/dev/null; then install_once "$PROMTOOL" fetch_promtool; fi
  PATH=$TOOLS/bin:$CHECKERS/bin:$PATH:$PROMTOOL exec "$@"
}

install_all() {
  install_tools
  install_once "$KAFKA_JARS" fetch_maven kafka copy-dependencies "$KAFKA_JARS"
  install_once "$BROKER_PLUGINS" quietly "$TOOLS/bin/javac" -cp "$KAFKA_JARS/*" -proc:none -d "$BROKER_PLUGINS" "$STACK_SRC"/kafka/*.java
  install_once "$CONNECT_HOME" fetch_connect_home
  install_once "$CONNECT_PLUGINS" fetch_connect_plugins
  install_once "$ELASTICSEARCH" fetch_maven elasticsearch unpack-dependencies "$ELASTICSEARCH"
  install_once "$OPENSEARCH" fetch_opensearch
  install_once "$MODEL_HOME" fetch_model
  install_oldest_postgres
  install_mysql
  install_once "$PATRONI" fetch_patroni
}
