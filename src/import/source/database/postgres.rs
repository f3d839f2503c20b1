//! PostgreSQL.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres::{Config, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::server::{Server, Tls, causes, refused};
use super::statement;
use crate::import::intake::Intake;
use crate::{Error, Result};

const SET_UP: &str = "BEGIN READ ONLY; SET LOCAL DateStyle = ISO; SET LOCAL TimeZone = UTC";

/// A simple query gives every type as text.
const FETCH: &str = "FETCH 5000 FROM source";

pub(super) async fn read(server: Server, intake: &mut Intake<'_>) -> Result<String> {
    let statement = statement(intake.options, "\"")?;
    let tls = MakeRustlsConnect::new(tls(&server.tls)?);
    let (client, connection) = server.connect(config(&server)?.connect(tls)).await?;
    tokio::spawn(connection);

    client.batch_execute(SET_UP).await.map_err(refused)?;
    let prepared = client.prepare(&statement).await.map_err(refused)?;
    if prepared.columns().is_empty() {
        return Err(super::gives_no_rows());
    }
    let headings: Vec<_> = prepared.columns().iter().map(|column| column.name()).collect();
    let slots = intake.header(&headings)?;
    let cursor = format!("DECLARE source NO SCROLL CURSOR FOR {statement}");
    client.execute(&cursor, &[]).await.map_err(refused)?;

    let mut number = 0;
    loop {
        let before = number;
        for message in client.simple_query(FETCH).await.map_err(refused)? {
            let SimpleQueryMessage::Row(row) = message else { continue };
            for (place, &slot) in slots.iter().enumerate().filter(|(_, slot)| slot.is_some()) {
                intake.cell(slot, row.try_get(place).map_err(refused)?.unwrap_or_default());
            }
            number += 1;
            intake.end_row(number)?;
        }
        if number == before {
            return Ok("a PostgreSQL table".into());
        }
    }
}

fn config(server: &Server) -> Result<Config> {
    let mut config: Config = server.url.as_str().parse().map_err(|error| {
        Error::invalid(format!("the source's URL is malformed: {}", causes(&error)))
    })?;
    if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
        config.password(password);
    }
    config.ssl_mode(if matches!(server.tls, Tls::Off) {
        SslMode::Disable
    } else {
        SslMode::Require
    });
    Ok(config)
}

fn tls(tls: &Tls) -> Result<ClientConfig> {
    let provider = crate::tls::provider();
    let algorithms = provider.signature_verification_algorithms;
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(refused)?;
    let Tls::Verified(authority) = tls else {
        let anyone = Arc::new(AnyCertificate(algorithms));
        return Ok(builder
            .dangerous()
            .with_custom_certificate_verifier(anyone)
            .with_no_client_auth());
    };
    let certificates = match authority {
        None => rustls_native_certs::load_native_certs().certs,
        Some(path) => CertificateDer::pem_file_iter(path)
            .and_then(Iterator::collect)
            .map_err(|error| Error::invalid(format!("cannot read {}: {error}", path.display())))?,
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}

/// What `sslmode=require` means to every PostgreSQL client: encryption without an identity.
#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
