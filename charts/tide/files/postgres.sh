#!/bin/sh
# Starts the bundled Postgres. It needs only initdb and postgres on PATH. The superuser has no password, so it can
# connect only through the pod's own socket. Arguments go to postgres.
set -eu
offline() { postgres --single -D "$1" -c exit_on_error=on postgres >/dev/null; }

if [ ! -d "$PGDATA" ]; then
  # Made under another name, so that an interrupted first start leaves no half-made data directory.
  rm -rf "$PGDATA.new"
  initdb --username=postgres --encoding=UTF8 --locale=C --data-checksums \
    --auth-local=trust --auth-host=scram-sha-256 "$PGDATA.new"
  echo "host tide tide all scram-sha-256" >>"$PGDATA.new/pg_hba.conf"
  printf '%s\n' "create role tide login" "create database tide owner tide" | offline "$PGDATA.new"
  mv "$PGDATA.new" "$PGDATA"
fi
chmod 700 "$PGDATA" # fsGroup can widen it, which Postgres refuses
rm -f "$PGDATA/postmaster.pid" # after a crash it names PID 1, which is now this script

# The Secret decides, so that a lost or changed password is mended by a restart.
printf "alter role tide password '%s'\n" "$(printf %s "$TIDE_PASSWORD" | sed "s/'/''/g")" | offline "$PGDATA"
exec postgres --listen_addresses='*' --unix_socket_directories="$PGHOST" "$@"
