//! `export`: files that other programs, and `import`, can read.

use std::io::{self, Write};

use clap::Args;
use loginbook::Book;
use serde::Serialize;

use super::output::{Cell, DETAIL_FIELDS, Format, Output, detail_cells, user_cells, user_header};
use super::{Context, Outcome};

/// Write all users by id, or the journal by time, as CSV or JSON Lines
#[derive(Args)]
#[command(after_help = "\
Importing both files, the users first, gives the same users, lists and reports. Only
`loginbook copy` keeps failed attempts and event ids too.

Examples:
  loginbook export > users.csv
  loginbook export --logins --format json | gzip > logins.jsonl.gz")]
pub struct Export {
    /// Write the journal's logins, with their details, instead of the users
    #[arg(long)]
    logins: bool,
}

impl Export {
    pub async fn run(self, context: &Context) -> Outcome {
        let book = context.book().await?;
        let mut output = Output::new(context.given_format().unwrap_or(Format::Csv), context.zone());
        if self.logins {
            logins(&book, &mut output).await?
        } else {
            users(&book, &mut output).await?
        }
        Ok(output.out.flush()?)
    }
}

async fn users(book: &Book, output: &mut Output) -> Outcome {
    if output.format == Format::Json {
        let mut users = book.all_users().await?;
        while let Some(users) = users.next().await? {
            json_lines(&users, output)?;
        }
        return Ok(());
    }
    let columns = book.columns().await?;
    let mut users = book.all_users().await?;
    let (header, mut first) = (user_header(&columns), true);
    while let Some(users) = users.next().await?.or(first.then(Vec::new)) {
        let rows: Vec<_> = users.iter().map(|user| user_cells(user, &columns)).collect();
        output.rows(std::mem::take(&mut first).then_some(&header), &rows)?;
    }
    Ok(())
}

async fn logins(book: &Book, output: &mut Output) -> Outcome {
    let (mut logins, mut first) = (book.all_logins().await?, true);
    let header = [["user_id", "name", "at"].as_slice(), &DETAIL_FIELDS].concat();
    while let Some(logins) = logins.next().await?.or(first.then(Vec::new)) {
        let header = std::mem::take(&mut first).then_some(header.as_slice());
        if output.format == Format::Json {
            json_lines(&logins, output)?;
            continue;
        }
        let rows = logins.iter().map(|login| {
            let cells = [
                Cell::number(login.user_id),
                Cell::text(login.name.as_str()),
                Cell::Time(Some(login.at)),
            ];
            cells.into_iter().chain(detail_cells(&login.details)).collect()
        });
        output.rows(header, &rows.collect::<Vec<_>>())?;
    }
    Ok(())
}

fn json_lines(values: &[impl Serialize], output: &mut Output) -> io::Result<()> {
    values.iter().try_for_each(|value| {
        serde_json::to_writer(&mut output.out, value)?;
        output.out.write_all(b"\n")
    })
}
