# What a page's commands run after.
set -eo pipefail

stop_server() {
    if [ -n "${server:-}" ]; then kill "$server" && wait "$server"; fi
    server=
}
trap stop_server EXIT

# A reader gives `serve` and `node` a terminal of their own. Here `serve` takes the place of the last
# one, on a free port that $serving names, and `node` reports once.
resplan() {
    case $1 in
    serve)
        stop_server
        rm -f .said && mkfifo .said
        "$BINARY" "$@" --listen 127.0.0.1:0 >.said &
        server=$!
        read -r _ _ _ _ serving <.said
        ;;
    node) "$BINARY" "$@" --once ;;
    *) "$BINARY" "$@" ;;
    esac
}
