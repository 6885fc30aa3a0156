//! Tokens, and who may do what.

use aws_lc_rs::digest::SHA256;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use resplan_store::{Inside, Invalid, Layout, Name, Queue, check_name};

use super::engine::{Transaction, stored};
use super::{ApiError, Service};
use crate::api::{Identity, Role, Token};
use crate::outcome::Utc;

/// A SHA-256 digest in hexadecimal. Tokens are random, so it needs no salt and no stretching.
pub fn digest(bytes: &[u8]) -> String {
    hex::encode(aws_lc_rs::digest::digest(&SHA256, bytes))
}

/// That many random bytes, in hexadecimal.
pub(super) fn random_text<const BYTES: usize>() -> Result<String, ApiError> {
    let mut random = [0; BYTES];
    aws_lc_rs::rand::fill(&mut random).map_err(ApiError::internal)?;
    Ok(hex::encode(random))
}

pub(super) fn new_secret() -> Result<String, ApiError> {
    Ok(format!("resplan_{}", random_text::<32>()?))
}

/// Whoever is making a call. As an extractor it takes every role but `node`.
#[derive(Clone, Debug)]
pub struct Caller(pub Identity);

impl Caller {
    /// The holder of the bearer token of a request, in any role.
    pub fn of(parts: &Parts, service: &Service) -> Result<Self, ApiError> {
        let value = parts.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        match value.and_then(|value| value.split_once(' ')) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
                Self::holding(token.trim(), service)
            }
            _ => Err(ApiError::new(
                StatusCode::UNAUTHORIZED,
                "this needs a token: send `Authorization: Bearer TOKEN`",
            )),
        }
    }

    /// The holder of `token`.
    pub fn holding(token: &str, service: &Service) -> Result<Self, ApiError> {
        let state = service.engine.snapshot();
        let known = state.tokens.get(digest(token.as_bytes()).as_str());
        known.map(|token| Self(token.holder.clone())).ok_or_else(|| {
            ApiError::new(StatusCode::UNAUTHORIZED, "the token is unknown, or was revoked")
        })
    }

    /// The user's name.
    pub fn user(&self) -> &str {
        &self.0.user
    }

    /// Whether they see every reservation.
    pub fn sees_all(&self) -> bool {
        matches!(self.0.role, Role::Admin | Role::Reader)
    }

    /// Whether they may change anyone's reservations in `queue`.
    pub fn administers(&self, queue: &Queue) -> bool {
        self.0.role == Role::Admin || self.is_among(&queue.access.administer)
    }

    /// Whether they may book in `queue`.
    pub fn may_submit(&self, queue: &Queue) -> bool {
        self.administers(queue) || self.is_among(&queue.access.submit)
    }

    /// Whether they may see everyone's reservations in `queue`.
    pub fn may_list(&self, queue: &Queue) -> bool {
        self.sees_all() || self.administers(queue) || self.is_among(&queue.access.list)
    }

    /// Whether they may see a reservation of `user` in `queue`.
    pub fn may_see(&self, user: &str, queue: &str, layout: &Layout) -> bool {
        self.sees_all()
            || (self.0.role == Role::User && self.user() == user)
            || queue_named(queue, layout).is_some_and(|queue| self.may_list(queue))
    }

    /// Whether they may change what `owner` has in `queue`, given that their role changes anything.
    pub fn may_change(&self, owner: &str, queue: &str, layout: &Layout) -> bool {
        self.user() == owner || queue_named(queue, layout).is_some_and(|it| self.administers(it))
    }

    /// Whether they may send the heartbeats of `node`.
    pub fn speaks_for(&self, node: &str) -> bool {
        let matches = match self.user().strip_suffix('*') {
            Some(start) => node.starts_with(start),
            None => node == self.user(),
        };
        self.0.role == Role::Admin || (self.0.role == Role::Node && matches)
    }

    /// Refuses all but admins.
    pub fn require_admin(&self) -> Result<(), ApiError> {
        (self.0.role == Role::Admin)
            .then_some(())
            .ok_or_else(|| ApiError::forbidden("only an admin may do this"))
    }

    /// Refuses all but admins and readers.
    pub fn require_reader(&self) -> Result<(), ApiError> {
        self.sees_all()
            .then_some(())
            .ok_or_else(|| ApiError::forbidden("only an admin or a reader may see this"))
    }

    /// Refuses all but users and admins.
    pub fn require_writer(&self) -> Result<(), ApiError> {
        matches!(self.0.role, Role::User | Role::Admin)
            .then_some(())
            .ok_or_else(|| ApiError::forbidden("this token may not change reservations"))
    }

    fn is_among(&self, members: &[Name]) -> bool {
        let is_me = |member: &Name| match member.strip_prefix('@') {
            Some(group) => self.0.groups.iter().any(|own| own == group),
            None => member == "*" || member == self.user(),
        };
        self.0.role == Role::User && members.iter().any(is_me)
    }
}

/// The queue of that name.
pub fn queue_named<'a>(name: &str, layout: &'a Layout) -> Option<&'a Queue> {
    layout.queues().get(layout.queue_id(name)?.index())
}

impl FromRequestParts<Service> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> Result<Self, ApiError> {
        match Self::of(parts, service)? {
            Self(Identity { role: Role::Node, .. }) => {
                Err(ApiError::forbidden("a node's token only sends heartbeats"))
            }
            caller => Ok(caller),
        }
    }
}

impl Transaction {
    /// Makes a token. The result is the only place that has its secret.
    pub fn issue_token(&mut self, holder: Identity) -> Result<Token, ApiError> {
        check_name(&holder.user).inside("user")?;
        holder.groups.iter().try_for_each(|group| check_name(group)).inside("groups")?;
        if holder.role != Role::Node && (holder.user == "*" || holder.user.starts_with('@')) {
            let problem = "`*` and `@` have a meaning of their own in access lists";
            return Err(Invalid::new(problem).inside("user").into());
        }
        let secret = new_secret()?;
        let token = self.admit_token(digest(secret.as_bytes()).into(), holder)?;
        Ok(Token { token: Some(secret), ..token })
    }

    /// Lets the secret whose digest is `key` stand for `holder`.
    pub(super) fn admit_token(&mut self, key: Name, holder: Identity) -> Result<Token, ApiError> {
        self.state.head.tokens += 1;
        let token =
            Token { id: self.state.head.tokens, holder, created: Utc(self.now), token: None };
        self.put(stored::TOKEN, &key, &stored::Token::from(&token))?;
        self.state.tokens.insert(key, token.clone());
        Ok(token)
    }

    /// Revokes a token, unless that would lock the admins out.
    pub fn revoke_token(&mut self, id: u64) -> Result<Token, ApiError> {
        let found = self.state.tokens.iter().find(|(_, token)| token.id == id);
        let (key, token) = found
            .map(|(key, token)| (key.clone(), token.clone()))
            .ok_or_else(|| ApiError::not_found(format!("there is no token {id}")))?;
        self.state.tokens.remove(&key);
        if !self.state.tokens.values().any(|token| token.holder.role == Role::Admin) {
            return Err(ApiError::conflict("this is the last admin's token: make another first"));
        }
        self.remove(stored::TOKEN, &key);
        Ok(token)
    }
}
