//! `NO_PROXY=$NO_PROXY,.svc` often leaves an empty entry. kubectl skips those, and the `kube` crate refuses them.

use std::{env, os::unix::process::CommandExt, process::Command};

/// Starts the program again with the list tidied, since a process with threads cannot safely change its environment.
pub fn tidy() {
    for name in ["NO_PROXY", "no_proxy"] {
        let Ok(list) = env::var(name) else { continue };
        let entries: Vec<_> = list
            .split(',')
            .filter(|entry| !entry.trim().is_empty())
            .collect();
        let tidied = entries.join(",");
        if let (true, Ok(program)) = (tidied != list, env::current_exe()) {
            let error = Command::new(program)
                .args(env::args_os().skip(1))
                .env(name, tidied)
                .exec();
            eprintln!("warning: remove the empty entry from {name} ({error})");
        }
    }
}
