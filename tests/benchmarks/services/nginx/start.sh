#!/bin/sh
# Writes nginx's pages and configuration from the knobs, which the README above describes.
set -eu
PATH=$PATH:/usr/sbin:/sbin
mkdir -p run

# A request evaluates one server-side include for each record. They print nothing, so that the
# cost grows by the record and does not jump with the number of buffers to send.
write_page() {
    awk -v records="$1" 'BEGIN {
        for (id = 0; id < records; id++)
            printf "<!--# set var=\"record\" value=\"item-%05d of $host$request_uri\" -->", id
        printf "{\"last\": \"<!--# echo var=\"record\" -->\"}\n"
    }' > "run/$2"
}
write_page "$RECORDS" usual.json

slow_share=
if [ "$SLOW_EVERY" -gt 0 ]; then
    write_page $((RECORDS * SLOW_TIMES)) slow.json
    slow_share=$(awk -v every="$SLOW_EVERY" 'BEGIN { printf "%.2f%% slow;", 100 / every }')
fi

# A rate limiter's zone is an LRU cache in shared memory. A key of this length takes a 1 KB slot,
# and no request is ever limited, since no key comes twice.
cache=
if [ "$CACHE_ENTRIES" -gt 0 ]; then
    padding=$(printf '%0800d' 0)
    cache="limit_req_zone \${request_id}$padding zone=cache:$((CACHE_ENTRIES + 32))k rate=1r/s;
    limit_req zone=cache;"
fi

cat > run/nginx.conf <<END
daemon off;
user $(id -un) $(id -gn);
worker_processes 1;
pid nginx.pid;
error_log stderr;
events {}
http {
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    keepalive_requests 1000000000;
    default_type application/json;
    split_clients \$request_id \$page { $slow_share * usual; }
    $cache
    server {
        listen $HOST:$PORT;
        root .;
        ssi on;
        ssi_types application/json;
        location / { try_files /\$page.json =404; }
    }
}
END
exec nginx -e stderr -p "$PWD/run" -c nginx.conf
