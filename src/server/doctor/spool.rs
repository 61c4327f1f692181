//! Checks the spool's folder, and names the replicas that reads wait for.

use super::{Finding, Level};
use crate::error::Result;
use crate::ledger::Replica;
use crate::server::Backend;
use crate::upgrade;

const LOW_DISK_BYTES: u64 = 1 << 30;

pub fn examine(backend: &Backend) -> std::io::Result<Vec<Finding>> {
    let spool = &backend.ledger.spool;
    let folder = spool.folder.display();
    if !spool.folder.try_exists()? {
        let advice = "if a server has run, give its --data-dir or HITMETER_DATA_DIR";
        return Ok(vec![Level::Warning.of(format!("there is no spool {folder}: {advice}"))]);
    }
    spool.check_folder()?;
    let mut findings = vec![Level::Fine.of(format!("the spool {folder} is writable"))];
    if let free @ ..LOW_DISK_BYTES = spool.free_disk()? {
        findings.push(
            Level::Warning
                .of(format!("the spool's disk has only {} MiB free: make room, or move HITMETER_DATA_DIR", free >> 20)),
        );
    }
    let unconverted = upgrade::old_spool_files(&spool.folder, &backend.installation.id)?;
    findings.extend(spool.orphans()?.iter().map(|path| {
        if unconverted.contains(path) {
            return Level::Warning.of(format!("{} has events that count once a server starts here", path.display()));
        }
        Level::Warning
            .of(format!("{} is damaged or from another database, and will not be replayed: remove it", path.display()))
    }));
    Ok(findings)
}

pub async fn backlogs(backend: &Backend) -> Result<Vec<Finding>> {
    let awaited = backend.ledger.replicas().await?.into_iter().filter(|replica| !replica.awaited_by.is_empty());
    let finding = |Replica { name, host, folder, awaited_by, .. }| {
        Level::Warning.of(format!(
            "reads of {} wait for replica {name}, which replays {folder} on {host} once it runs and both stores answer: \
             if that folder is lost, run `hitmeter replica forget {name}`",
            awaited_by.join(", ")
        ))
    };
    Ok(awaited.map(finding).collect())
}
