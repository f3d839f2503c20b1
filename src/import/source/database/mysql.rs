//! MySQL and MariaDB.

use std::borrow::Cow;

use mysql_async::consts::ColumnType;
use mysql_async::prelude::Queryable;
use mysql_async::{Column, Conn, Opts, OptsBuilder, SslOpts, Value};

use super::server::{Server, Tls, refused};
use super::{gives_no_rows, not_text, statement};
use crate::import::intake::Intake;
use crate::{Error, Result};

/// `TIMESTAMP` columns are instants, and are sent in the connection's zone.
const SET_UP: [&str; 2] = ["SET time_zone = '+00:00'", "SET SESSION TRANSACTION READ ONLY"];

pub(super) async fn read(server: Server, intake: &mut Intake<'_>) -> Result<String> {
    let statement = statement(intake.options, "`")?;
    let mut connection = server.connect(Conn::new(options(&server)?)).await?;
    // A prepared statement cannot be several, the first of which lifts the ban on writing.
    let statement = connection.prep(statement).await.map_err(refused)?;
    let columns = statement.columns().to_vec();
    if columns.is_empty() {
        return Err(gives_no_rows());
    }
    let headings: Vec<_> = columns.iter().map(Column::name_str).collect();
    let slots = intake.header(&headings)?;

    let mut rows = connection.exec_iter(&statement, ()).await.map_err(refused)?;
    let mut number = 0;
    'rows: while let Some(row) = rows.next().await.map_err(refused)? {
        number += 1;
        for (place, &slot) in slots.iter().enumerate().filter(|(_, slot)| slot.is_some()) {
            let Some(text) = row.as_ref(place).and_then(|value| text(value, &columns[place]))
            else {
                intake.bad_row(number, not_text(&headings[place]))?;
                continue 'rows;
            };
            intake.cell(slot, &text);
        }
        intake.end_row(number)?;
    }
    // Every row has arrived, so a farewell that fails loses nothing.
    let _ = connection.disconnect().await;
    Ok("a MySQL table".into())
}

fn options(server: &Server) -> Result<OptsBuilder> {
    let (_, rest) = server.url.as_str().split_once(':').unwrap_or_default();
    let given = Opts::from_url(&format!("mysql:{rest}")).map_err(|_| {
        Error::invalid(
            "the source's URL has no host, or a parameter that MySQL's client does not know",
        )
    })?;
    let password = given.pass().map(str::to_owned).or_else(|| std::env::var("MYSQL_PWD").ok());
    // The client takes the process's provider, and panics if it cannot tell which that is.
    crate::tls::provider();
    let tls = match &server.tls {
        Tls::Off => given.ssl_opts().cloned(),
        Tls::Unverified => Some(
            SslOpts::default()
                .with_danger_accept_invalid_certs(true)
                .with_danger_skip_domain_validation(true),
        ),
        Tls::Verified(None) => Some(SslOpts::default()),
        Tls::Verified(Some(authority)) => Some(
            SslOpts::default()
                .with_root_certs(vec![authority.clone().into()])
                .with_disable_built_in_roots(true),
        ),
    };
    Ok(OptsBuilder::from_opts(given)
        .pass(password)
        .ssl_opts(tls)
        .prefer_socket(false)
        .init(SET_UP.into()))
}

fn text<'a>(value: &'a Value, column: &Column) -> Option<Cow<'a, str>> {
    let kind = column.column_type();
    Some(match *value {
        Value::NULL => "".into(),
        Value::Bytes(ref bits) if kind == ColumnType::MYSQL_TYPE_BIT => {
            bits.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)).to_string().into()
        }
        Value::Bytes(ref bytes) => str::from_utf8(bytes).ok()?.into(),
        Value::Date(year, month, day, ..) if kind == ColumnType::MYSQL_TYPE_DATE => {
            format!("{year:04}-{month:02}-{day:02}").into()
        }
        Value::Date(year, month, day, hour, minute, second, micros) => {
            let fraction =
                if column.decimals() > 0 { format!(".{micros:06}") } else { String::new() };
            let zone = if kind == ColumnType::MYSQL_TYPE_TIMESTAMP { "Z" } else { "" };
            format!(
                "{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}{fraction}{zone}"
            )
            .into()
        }
        ref other => other.as_sql(true).trim_matches('\'').to_owned().into(),
    })
}
