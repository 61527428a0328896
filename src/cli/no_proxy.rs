//! Removes empty entries from `NO_PROXY`.
//!
//! A line such as `NO_PROXY=$NO_PROXY,.svc` often leaves an empty entry. kubectl skips empty
//! entries, but the `kube` crate refuses them.

use std::{env, os::unix::process::CommandExt, process::Command};

/// Starts the program again with a tidy list, if the list has an empty entry.
///
/// The new start is needed because a process with threads cannot safely change its environment.
pub fn remove_empty_entries() {
    for variable in ["NO_PROXY", "no_proxy"] {
        let Ok(list) = env::var(variable) else {
            continue;
        };
        let tidy_list = without_empty_entries(&list);
        if tidy_list == list {
            continue;
        }
        let Ok(program) = env::current_exe() else {
            continue;
        };

        // `exec` returns only if it fails.
        let error = Command::new(program)
            .args(env::args_os().skip(1))
            .env(variable, tidy_list)
            .exec();
        eprintln!("warning: remove the empty entry from {variable} ({error})");
    }
}

fn without_empty_entries(list: &str) -> String {
    let entries: Vec<&str> = list
        .split(',')
        .filter(|entry| !entry.trim().is_empty())
        .collect();
    entries.join(",")
}
