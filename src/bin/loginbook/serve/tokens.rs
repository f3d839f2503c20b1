//! The three tokens, and the extractors that demand them.

use std::{env, fmt::Write, sync::Arc};

use axum::extract::FromRequestParts;
use axum::http::{HeaderMap, header, request::Parts};
use constant_time_eq::constant_time_eq;
use loginbook::{Error, ErrorKind};

use super::{App, Code, Problem};

/// Shorter tokens are accepted with a warning.
const ADVISED_LENGTH: usize = 16;

/// What a token allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Full,
    Read,
    Record,
}

impl Access {
    fn variable(self) -> &'static str {
        match self {
            Self::Full => "LOGINBOOK_TOKEN",
            Self::Read => "LOGINBOOK_READ_TOKEN",
            Self::Record => "LOGINBOOK_RECORD_TOKEN",
        }
    }

    /// Succeeds if this allows all that `needed` does.
    pub fn require(self, needed: Self) -> Result<Self, Problem> {
        let only = match self {
            Self::Read if needed != self => "read",
            Self::Record if needed != self => "record logins",
            _ => return Ok(self),
        };
        Err(Problem::new(Code::Forbidden, format!("this token may only {only}")))
    }
}

/// The tokens that the service accepts. It has no `Debug`, so that no log can show them.
pub struct Tokens {
    known: Vec<(String, Access)>,
    generated: bool,
}

impl Tokens {
    /// Reads the three variables, and makes up a full token if none is set.
    ///
    /// There are no options for them, since any user of a machine can read its command lines.
    pub fn from_env() -> loginbook::Result<Self> {
        let mut known: Vec<(String, Access)> = Vec::new();
        for access in [Access::Full, Access::Read, Access::Record] {
            let variable = access.variable();
            let Some(token) = env::var_os(variable) else { continue };
            let refuse = |why: &str| Error::new(ErrorKind::Invalid, format!("{variable} {why}"));
            let token = token.to_string_lossy().trim().to_owned();
            if token.is_empty() {
                return Err(refuse("is empty; unset it, or try `openssl rand -hex 32`"));
            }
            if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
                return Err(refuse("must be printable ASCII without spaces, to fit in a header"));
            }
            if let Some((_, other)) = known.iter().find(|(known, _)| *known == token) {
                return Err(refuse(&format!(
                    "is the same as {}; they must differ",
                    other.variable()
                )));
            }
            if token.len() < ADVISED_LENGTH {
                tracing::warn!(variable, "the token is short enough to be guessed");
            }
            known.push((token, access));
        }
        let generated = known.is_empty();
        if generated {
            known.push((secret(), Access::Full));
        }
        Ok(Self { known, generated })
    }

    /// The token that was made up for this run, if one was.
    pub fn generated(&self) -> Option<&str> {
        self.generated.then(|| self.known[0].0.as_str())
    }

    /// What `token` allows. The time taken depends on its length alone.
    pub fn access(&self, token: &[u8]) -> Result<Access, Problem> {
        let matches =
            self.known.iter().filter(|(known, _)| constant_time_eq(known.as_bytes(), token));
        let access = matches.fold(None, |_, &(_, access)| Some(access));
        access.ok_or_else(|| {
            Problem::new(Code::Unauthorized, "this is not one of the service's tokens")
        })
    }

    /// What the `Authorization` header allows.
    pub fn bearer(&self, headers: &HeaderMap) -> Result<Access, Problem> {
        let value = headers.get(header::AUTHORIZATION).map(|value| value.as_bytes());
        match value.and_then(|value| value.split_at_checked("Bearer ".len())) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case(b"Bearer ") => {
                self.access(token.trim_ascii())
            }
            _ => Err(Problem::new(
                Code::Unauthorized,
                "send the header `Authorization: Bearer TOKEN`",
            )),
        }
    }
}

/// 192 random bits, in hexadecimal.
pub fn secret() -> String {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}

/// Proof that the request may read.
pub struct MayRead;

/// Proof that the request may add, correct and erase users.
pub struct MayEdit;

/// Proof that the request may record logins.
#[derive(Clone, Copy)]
pub struct MayRecord {
    /// False for the record token, which is told nothing about users.
    pub sees_users: bool,
}

impl FromRequestParts<Arc<App>> for MayRead {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        app.tokens.bearer(&parts.headers)?.require(Access::Read).map(|_| Self)
    }
}

impl FromRequestParts<Arc<App>> for MayEdit {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        app.tokens.bearer(&parts.headers)?.require(Access::Full).map(|_| Self)
    }
}

impl FromRequestParts<Arc<App>> for MayRecord {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        let access = app.tokens.bearer(&parts.headers)?.require(Access::Record)?;
        Ok(Self { sees_users: access == Access::Full })
    }
}
