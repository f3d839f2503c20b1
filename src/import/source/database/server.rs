//! The URL of a database server, and how the connection to it is secured.

use std::path::PathBuf;
use std::time::Duration;

use url::{Host, Url};

use crate::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) enum Tls {
    Off,
    /// Encrypted, to whoever answers.
    Unverified,
    /// The certificate must be for the host, and come from this authority or else a public one.
    Verified(Option<PathBuf>),
}

pub(super) struct Server {
    /// Without the parameters about TLS.
    pub url: Url,
    pub tls: Tls,
}

impl Server {
    pub fn parse(text: &str) -> Result<Self> {
        let mut url = Url::parse(text).map_err(|error| {
            Error::invalid(format!("the source's URL is malformed ({error}); percent-encode any / ? # or @ in the password"))
        })?;
        if url.fragment().is_some()
            || url.path().contains('@')
            || url.query_pairs().any(|(key, _)| key.contains('@'))
        {
            return Err(Error::invalid(
                "the source's URL is malformed; percent-encode any / ? # or @ in the password",
            ));
        }
        let (mut mode, mut authority, mut others) = (None, None, Vec::new());
        for (pair, (key, value)) in url
            .query()
            .unwrap_or_default()
            .split('&')
            .filter(|pair| !pair.is_empty())
            .zip(url.query_pairs())
        {
            match &*key {
                "sslmode" | "ssl-mode" => mode = Some(value.to_lowercase()),
                "sslrootcert" | "ssl-ca" => authority = Some(PathBuf::from(&*value)),
                _ => others.push(pair),
            }
        }
        // tokio-postgres takes all that precedes the first `@`, wherever that is, for credentials.
        let others = others.join("&").replace('@', "%40");
        url.set_query(Some(others.as_str()).filter(|others| !others.is_empty()));
        let tls = match mode.as_deref() {
            Some("disable" | "disabled") => Tls::Off,
            None if authority.is_none() && is_local(&url) => Tls::Off,
            Some("require" | "required") if authority.is_none() => Tls::Unverified,
            None
            | Some(
                "require" | "required" | "verify-ca" | "verify_ca" | "verify-full"
                | "verify_identity",
            ) => Tls::Verified(authority),
            Some(_) => {
                return Err(Error::invalid(
                    "the URL's sslmode must be disable, require or verify-full",
                ));
            }
        };
        Ok(Self { url, tls })
    }

    /// Waits for a connection, and says what to do if there is none.
    pub async fn connect<T, E: std::error::Error>(
        &self,
        connection: impl Future<Output = Result<T, E>>,
    ) -> Result<T> {
        let cause = match tokio::time::timeout(CONNECT_TIMEOUT, connection).await {
            Ok(Ok(connection)) => return Ok(connection),
            Ok(Err(error)) => causes(&error),
            Err(_) => "no answer in time".into(),
        };
        let is_about_tls =
            ["tls", "ssl", "certificate"].iter().any(|word| cause.to_lowercase().contains(word));
        let hint = if is_about_tls {
            "; the URL's sslmode (disable, require or verify-full) and sslrootcert=FILE say how TLS is used"
        } else {
            ""
        };
        let host = self.url.host_str().unwrap_or("this machine");
        Err(Error::invalid(format!("cannot connect to the database on {host}: {cause}{hint}")))
    }
}

fn is_local(url: &Url) -> bool {
    // Schemes that the `url` crate does not know leave an IPv4 address as a name.
    let is_loopback = |host: &str| {
        host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|ip| ip.is_loopback())
    };
    let is_socket = |host: &str| host.starts_with('/') || host.to_lowercase().starts_with("%2f");
    let mut hosts = url.query_pairs().filter(|(key, _)| key == "host" || key == "hostaddr");
    hosts.all(|(_, host)| is_loopback(&host) || is_socket(&host))
        && match url.host() {
            None => true,
            Some(Host::Domain(host)) => is_loopback(host) || is_socket(host),
            Some(Host::Ipv4(ip)) => ip.is_loopback(),
            Some(Host::Ipv6(ip)) => ip.is_loopback(),
        }
}

/// An error and what led to it, leaving out what its own text already says.
pub(super) fn causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(error.source(), |error| error.source());
    causes.map(ToString::to_string).fold(error.to_string(), |text, cause| {
        if text.contains(&cause) { text } else { format!("{text}: {cause}") }
    })
}

pub(super) fn refused(error: impl std::error::Error) -> Error {
    Error::invalid(format!("cannot read from the database: {}", causes(&error)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_trusted_without_a_certificate() {
        let tls = |url| Server::parse(url).unwrap().tls;
        for url in [
            "mysql://u@localhost/d",
            "postgres://127.0.0.1/d",
            "postgres://[::1]/d",
            "postgres:///d?host=/run",
        ] {
            assert!(matches!(tls(url), Tls::Off), "{url}");
        }
        for url in
            ["mysql://u@db.example/d", "postgres://192.0.2.1/d", "postgres:///d?host=db.example"]
        {
            assert!(matches!(tls(url), Tls::Verified(None)), "{url}");
        }
    }
}
