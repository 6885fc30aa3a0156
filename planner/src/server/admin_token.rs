//! The admin's token in a server's data directory, which commands beside the server use.
//!
//! Only a leader issues tokens. A standby makes up the secret of its own and leaves the digest in
//! the database, which whoever can write there could have made an admin's anyway.

use std::fs;
use std::path::Path;
use std::time::Duration;

use resplan_store::journal::Candidate;

use super::auth::new_secret;
use super::engine::{Engine, stored};
use super::serve::{cannot, write_private};
use super::{ADMIN_TOKEN_FILE, ApiError, Caller, ServeError, Service, digest};
use crate::api::{Identity, Role};

/// The kind of the entries whose keys are the digests that standbys have left.
const PROPOSED: &str = "proposed-token";
/// How often a leader looks for them.
const ADOPTION_PACE: Duration = Duration::from_millis(500);

fn admin() -> Identity {
    Identity { user: "admin".into(), role: Role::Admin, groups: Vec::new() }
}

fn saved(data: &Path) -> String {
    fs::read_to_string(data.join(ADMIN_TOKEN_FILE)).unwrap_or_default().trim().to_owned()
}

fn save(data: &Path, token: &str) -> Result<(), ServeError> {
    let path = data.join(ADMIN_TOKEN_FILE);
    write_private(&path, token).map_err(cannot(format!("write {}", path.display())))?;
    tracing::info!(file = %path.display(), "wrote the admin's token");
    Ok(())
}

/// A leader's token, which is new unless `data` holds a valid one.
pub(super) async fn provide(service: &Service, data: &Path) -> Result<String, ServeError> {
    adopt_proposed(&service.engine).await?;
    let token = saved(data);
    if Caller::holding(&token, service).is_ok() {
        return Ok(token);
    }
    let issued = service.engine.write(None, |transaction| transaction.issue_token(admin())).await?;
    let token = issued.token.unwrap_or_default();
    save(data, &token).map(|()| token)
}

/// Gives a standby a token, unless `data` holds one that is valid or about to be.
pub(super) fn propose(candidate: &Candidate, data: &Path) -> Result<(), ServeError> {
    let key = digest(saved(data).as_bytes());
    // In this order, since a leader may be moving it from the one to the other.
    for kind in [PROPOSED, stored::TOKEN] {
        if candidate.entry(kind, &key).map_err(ApiError::from)?.is_some() {
            return Ok(());
        }
    }
    let token = new_secret()?;
    candidate.leave_entry(PROPOSED, &digest(token.as_bytes())).map_err(ApiError::from)?;
    save(data, &token)
}

/// Adopts what standbys propose, until the engine stops.
pub(super) async fn keep_adopting(engine: Engine) {
    let adopting = async {
        loop {
            tokio::time::sleep(ADOPTION_PACE).await;
            // What fails is still there the next time.
            adopt_proposed(&engine).await.ok();
        }
    };
    tokio::select! {
        () = engine.stopped() => {}
        () = adopting => {}
    }
}

/// Makes valid the tokens that standbys have proposed.
async fn adopt_proposed(engine: &Engine) -> Result<(), ApiError> {
    for (key, _) in engine.read(|_, journal| Ok(journal.entries(PROPOSED, None)?)).await? {
        let adopted = engine.write(None, move |transaction| {
            transaction.remove(PROPOSED, &key);
            transaction.admit_token(key, admin())
        });
        adopted.await?;
    }
    Ok(())
}
