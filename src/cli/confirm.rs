//! Asks for confirmation before a command deletes something for good.

use std::io::{IsTerminal, stderr, stdin};

use anyhow::ensure;

/// At a terminal, fails unless `name` is typed. `loss` says what would be deleted.
pub async fn by_name(name: &str, loss: &str) -> anyhow::Result<()> {
    // A script would hang on a question that nobody sees, or that nobody can answer.
    if !stdin().is_terminal() || !stderr().is_terminal() {
        return Ok(());
    }
    eprint!("This deletes {loss}, for good. Type its name to go on: ");
    // Reads on another thread, so that Ctrl-C still works while waiting.
    let typed = tokio::task::spawn_blocking(|| stdin().lines().next().transpose()).await??;
    ensure!(typed.is_some_and(|typed| typed.trim() == name), "that is not {name:?}, so nothing was deleted");
    Ok(())
}
