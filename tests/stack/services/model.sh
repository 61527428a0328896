# shellcheck shell=bash
# An embedding model behind an OpenAI-compatible server.

start_model() {
  if ! is_running model; then
    require_ports model "$MODEL_PORT"
    spawn model "$MODEL_HOME/bin/python" "$STACK_SRC/model/server.py" "$MODEL_HOME/weights" "$MODEL_PORT"
  fi
  await model port_open "$MODEL_PORT"
}
