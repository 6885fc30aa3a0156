//! The link that signs the admin in. Output ends up in logs, so the link holds no token, but a code
//! that is good once and not for long.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::auth::random_text;
use super::{ApiError, digest};

/// How long the link works.
pub const LINK_LIFETIME: Duration = Duration::from_secs(15 * 60);

/// A token that waits to be fetched.
#[derive(Default)]
pub struct SignIn(Mutex<Option<Waiting>>);

struct Waiting {
    digest: String,
    token: String,
    expires: Instant,
}

impl SignIn {
    /// Makes the code that `token` is handed over for.
    pub(super) fn offer(&self, token: String, lifetime: Duration) -> Result<String, ApiError> {
        let code = random_text::<16>()?;
        let (digest, expires) = (digest(code.as_bytes()), Instant::now() + lifetime);
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) =
            Some(Waiting { digest, token, expires });
        Ok(code)
    }

    /// The token, for the first who brings the code in time.
    pub(super) fn redeem(&self, code: &str) -> Option<String> {
        let mut waiting = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let matched = waiting.take_if(|waiting| waiting.digest == digest(code.as_bytes()))?;
        (Instant::now() < matched.expires).then_some(matched.token)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_works_once_and_in_time() {
        let sign_in = SignIn::default();
        let code = sign_in.offer("secret".into(), LINK_LIFETIME).unwrap();
        assert_eq!(sign_in.redeem("a guess"), None);
        assert_eq!(sign_in.redeem(&code).as_deref(), Some("secret"));
        assert_eq!(sign_in.redeem(&code), None);

        let code = sign_in.offer("secret".into(), Duration::ZERO).unwrap();
        assert_eq!(sign_in.redeem(&code), None);
    }
}
