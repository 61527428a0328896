use std::process::ExitCode;

// The indexer's calls to librdkafka block a worker, so this must be the multi-threaded runtime.
#[tokio::main(worker_threads = 2)]
async fn main() -> ExitCode {
    indexpipe::cli::run().await
}
