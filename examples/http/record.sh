#!/bin/sh
# Reports a login with curl: record.sh NAME [ADDRESS]
# Needs LOGINBOOK_URL, LOGINBOOK_RECORD_TOKEN and LOGINBOOK_SPOOL.
set -eu
umask 077

login=$(jq -cn --arg name "$1" --arg ip "${2-}" --arg id "$(od -An -N16 -tx8 /dev/urandom | tr -d ' ')" \
    '{name: $name, at: (now | todate), event_id: $id, ip: $ip}')

# The header goes through a pipe, since anyone can read a command line.
printf 'Authorization: Bearer %s' "$LOGINBOOK_RECORD_TOKEN" |
    curl -fsS --max-time 0.5 -H @- --json "$login" "$LOGINBOOK_URL/v1/logins" >/dev/null ||
    printf '%s\n' "$login" >>"$LOGINBOOK_SPOOL"
