//! `resplan token`.

use std::process::ExitCode;

use resplan::api::{Identity, Page, Role, Token};
use resplan::client::Call;
use ureq::http::Method;

use super::{Session, print};
use crate::cli::Failure;

#[derive(clap::Args)]
pub struct Tokens {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the tokens, without their secrets (the default)
    List,
    /// Make a token and print it, this once
    #[command(visible_alias = "add")]
    Create {
        /// The user; for the role `node`, a node's name, or the start of names and a `*`
        user: String,
        /// What it may do
        #[arg(long, value_enum, default_value_t, ignore_case = true)]
        role: Role,
        /// Groups that the queues' access lists can name the user by
        #[arg(long, value_delimiter = ',')]
        groups: Vec<String>,
    },
    /// Revoke a token
    Revoke {
        /// Its id, as `resplan token list` shows it
        id: u64,
    },
}

pub fn tokens(Tokens { action }: Tokens, session: &Session) -> Result<ExitCode, Failure> {
    let call = match action.unwrap_or(Action::List) {
        Action::List => {
            let page: Page<Token> = session.client.send(&Call::get("/v1/tokens"))?;
            let header = ["id", "user", "role", "groups", &session.heading("created")];
            return session.list(&page.items, "", &header, |token| {
                let Identity { user, role, groups } = token.holder.clone();
                vec![
                    token.id.to_string(),
                    user,
                    print::word(role),
                    groups.join(","),
                    session.cell(token.created),
                ]
            });
        }
        Action::Create { user, role, groups } => {
            Call::new(Method::POST, "/v1/tokens").body(&Identity { user, role, groups })
        }
        Action::Revoke { id } => Call::new(Method::DELETE, "/v1/tokens").at(id),
    };
    let token: Token = session.client.send(&call)?;
    if session.json {
        return print::json([token]);
    }
    print::line(
        token.token.unwrap_or(format!("Revoked token {} of {}.", token.id, token.holder.user)),
    )?;
    Ok(ExitCode::SUCCESS)
}
