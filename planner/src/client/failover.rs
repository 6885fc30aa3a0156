//! Reaching whichever server leads.
//!
//! Of several servers, only the one that says it leads is sent the token.

use std::net::IpAddr;
use std::sync::{PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use ureq::http::{Method, StatusCode, Uri};

use super::{Answer, Call, Client, ClientError, read};
use crate::api::Problem;

/// How long a call waits for one of several servers to lead.
const ELECTION_TIME: Duration = Duration::from_secs(20);
const PAUSE: Duration = Duration::from_millis(200);
/// How long a server has to say whether it leads, and how often the others are asked during a call.
const PROBE_TIME: Duration = Duration::from_secs(2);
const PROBE_PACE: Duration = Duration::from_millis(500);

enum News {
    Answer(Result<Answer, ClientError>),
    /// Whether the server at this URL leads.
    Probe(String, Result<(), ClientError>),
}

impl Client {
    pub(super) fn exchange(&self, call: &Call) -> Result<Answer, ClientError> {
        if let [url] = &self.urls[..] {
            let answer = self.exchange_with(url, call)?;
            return match redirection(&answer).filter(|leader| may_follow(url, leader)) {
                Some(leader) => self.exchange_with(&leader, call),
                None => Ok(answer),
            };
        }
        let may_repeat = call.method == Method::GET || call.key.is_some() || call.is_repeatable;
        let last_leader = || self.leader.lock().unwrap_or_else(PoisonError::into_inner);
        // What cannot be sent again is not risked on a server that has only led before.
        let (mut known, started) = (last_leader().take().filter(|_| may_repeat), Instant::now());
        let mut doubt = None;
        loop {
            let mut is_in_doubt = false;
            let outcome = match known.take().map_or_else(|| self.find_leader(), Ok) {
                Err(error) => Err(error),
                Ok(url) => {
                    let outcome = self.exchange_while_leading(&url, call);
                    let status = outcome.as_ref().map(|(status, _)| *status);
                    match status {
                        Ok(StatusCode::TEMPORARY_REDIRECT | StatusCode::SERVICE_UNAVAILABLE) => {}
                        Ok(StatusCode::GATEWAY_TIMEOUT) | Err(_) if may_repeat => {
                            is_in_doubt = true
                        }
                        _ => {
                            *last_leader() = outcome.is_ok().then_some(url);
                            return outcome;
                        }
                    }
                    outcome
                }
            };
            let is_hopeless = matches!(outcome, Err(ClientError::Setup(_)));
            if is_hopeless || started.elapsed() > ELECTION_TIME {
                // That a change may have been made matters more than why the last attempt failed.
                return doubt.unwrap_or(outcome);
            }
            if is_in_doubt && call.method != Method::GET {
                doubt = Some(outcome);
            }
            thread::sleep(PAUSE);
        }
    }

    fn find_leader(&self) -> Result<String, ClientError> {
        let (sender, news) = mpsc::channel();
        let (mut reasons, mut asked) = (std::collections::BTreeMap::new(), Instant::now());
        let started = asked;
        self.urls.iter().for_each(|url| self.probe(url, &sender));
        // One that is frozen must not keep the client from seeing another take over.
        while reasons.len() < self.urls.len() && started.elapsed() < ELECTION_TIME {
            match news.recv_timeout(PAUSE) {
                Ok(News::Probe(url, Ok(()))) => return Ok(url),
                Ok(News::Probe(url, Err(why))) => drop(reasons.insert(url, why)),
                _ if asked.elapsed() < PAUSE => {}
                _ => {
                    reasons.keys().for_each(|url| self.probe(url, &sender));
                    asked = Instant::now();
                }
            }
        }
        let line = |(url, why)| match why {
            ClientError::Unreachable(_, why) => format!("\n  {url}: {why}"),
            why => format!("\n  {url}: {why}"),
        };
        Err(ClientError::NoLeader(reasons.into_iter().map(line).collect()))
    }

    /// A frozen server takes a call and never answers, so this gives up once another leads.
    fn exchange_while_leading(&self, url: &str, call: &Call) -> Result<Answer, ClientError> {
        let (sender, news) = mpsc::channel();
        let (client, to, call, answer) =
            (self.clone(), url.to_owned(), call.clone(), sender.clone());
        thread::spawn(move || answer.send(News::Answer(client.exchange_with(&to, &call))).ok());
        loop {
            match news.recv_timeout(PROBE_PACE) {
                Ok(News::Answer(answer)) => return answer,
                // Two addresses may be one server's, so the first must also have stopped leading.
                Ok(News::Probe(_, Ok(()))) if self.ask(url, PROBE_PACE).is_err() => {
                    return Err(ClientError::Replaced(url.to_owned()));
                }
                Ok(News::Probe(..)) => {}
                Err(_) => {
                    let others = self.urls.iter().filter(|other| *other != url);
                    others.for_each(|other| self.probe(other, &sender));
                }
            }
        }
    }

    fn probe(&self, url: &str, news: &mpsc::Sender<News>) {
        let (client, url, news) = (self.clone(), url.to_owned(), news.clone());
        thread::spawn(move || {
            let leads = client.ask(&url, PROBE_TIME);
            news.send(News::Probe(url, leads)).ok();
        });
    }

    /// Succeeds if the server at `url` leads. It sends no token.
    fn ask(&self, url: &str, time: Duration) -> Result<(), ClientError> {
        let request = self.agent.get(format!("{url}/readyz")).config().timeout_global(Some(time));
        let (status, text) = super::receive(url, request.build().call())?;
        match status {
            StatusCode::OK if text == crate::api::READY => Ok(()),
            _ => Err(ClientError::Refused(status, read(status, &text)?)),
        }
    }
}

/// The leader that a standby's answer names.
fn redirection((status, text): &Answer) -> Option<String> {
    (*status == StatusCode::TEMPORARY_REDIRECT).then_some(())?;
    serde_json::from_str::<Problem>(text).ok()?.leader
}

/// Whether a token may go on to an address that the user did not give: only under TLS all the way,
/// or without leaving the machine.
fn may_follow(from: &str, to: &str) -> bool {
    let (Ok(from), Ok(to)) = (from.parse::<Uri>(), to.parse::<Uri>()) else { return false };
    let is_secure = |uri: &Uri| uri.scheme_str() == Some("https");
    if is_secure(&from) { is_secure(&to) } else { is_loopback(&from) && is_loopback(&to) }
}

pub(super) fn is_loopback(uri: &Uri) -> bool {
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::may_follow;

    #[test]
    fn a_token_follows_only_where_nobody_else_can_read_it() {
        for (from, to, expected) in [
            ("https://a:1", "https://b:1", true),
            ("http://127.0.0.1:1", "http://[::1]:2", true),
            ("https://a:1", "http://b:1", false),
            ("https://a:1", "http://127.0.0.1:2", false),
            ("http://a:1", "https://b:1", false),
            ("http://localhost:1", "http://b:1", false),
            ("http://localhost:1", "http://localhost@b:1", false),
            ("http://localhost:1", "http://127.0.0.1.example:1", false),
        ] {
            assert_eq!(may_follow(from, to), expected, "{from} to {to}");
        }
    }
}
