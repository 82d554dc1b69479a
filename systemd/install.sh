#!/bin/sh
# The first half of `make install`: builds a release beside the one that runs, which it leaves
# alone. installer.py then switches to it.
set -eu
umask 022

fail() { echo "helixbox: error: $*" >&2; exit 1; }

[ "$(id -u)" = 0 ] || fail "run 'sudo make install'."
[ -d /run/systemd/system ] || fail "this machine does not run systemd. Use 'helixbox serve'."
"$SYSTEM_PYTHON" -c 'import sys; sys.exit(not (3, 10) <= sys.version_info < (3, 15))' ||
    fail "Helixbox needs Python 3.10 to 3.14. Name one with SYSTEM_PYTHON=..."
case $("$SYSTEM_PYTHON" -c 'import sys; print(sys.base_prefix)') in
/home/* | /root/*) fail "services cannot read a Python in a home folder. Set SYSTEM_PYTHON." ;;
esac

home=/opt/helixbox
mkdir -p $home/releases
exec 9<$home
flock --nonblock 9 || fail "another installation is running."

# An upgrade keeps the clouds' SDKs: without them, the master could not end what it has rented.
clouds=$({ cat $home/current/clouds 2>/dev/null || true; echo "${CLOUDS:-}"; } | xargs -n 1 | sort -u)
extras=
for cloud in $clouds; do
    case $cloud in
    aws | azure | google | openstack) extras=${extras:+$extras,}$cloud ;;
    *) fail "CLOUDS takes aws, azure, google and openstack, with spaces between; not '$cloud'." ;;
    esac
done

PATH=$PATH:/usr/sbin:/usr/local/cuda/bin
if [ -n "${WHEELS:-}" ]; then
    set -- --no-index --find-links "$WHEELS"
    project=helixbox
    BUILD_PACKAGES=$(echo "$BUILD_PACKAGES" | tr ' ' '\n' | grep -e -venv || true)
else
    set -- --constraint requirements.lock
    project=.
fi
# shellcheck disable=SC2086
.ci/apt-install $BUILD_PACKAGES

release=$(mktemp -d "$home/releases/$(date +%Y%m%d)-XXXX")
chmod 755 "$release"
trap '[ "$(readlink $home/current)" = "$release" ] || rm -rf "$release"' EXIT
trap 'exit 1' HUP INT TERM
echo "Installing into $release: Helixbox and its dependencies. This takes a few minutes."
"$SYSTEM_PYTHON" -m venv "$release"
pip="$release/bin/python -I -m pip install --quiet --disable-pip-version-check --no-cache-dir"
$pip --no-compile "$@" "$project${extras:+[$extras]}"
echo "$clouds" >"$release/clouds"
if command -v nvcc >/dev/null; then
    echo "Compiling pycuda, for the GPU."
    $pip --no-compile "$@" pycuda ||
        echo "helixbox: warning: pycuda could not be installed, so the master's GPU stays unused." >&2
fi

ask() { "$release/bin/python" -I -c "from helixbox.provisioning import platforms, steps; print($1)"; }
# The services cannot write bytecode there. Unlike pip, this uses every core.
"$release/bin/python" -I -m compileall -qq -j 0 -x "$(ask steps.NEVER_IMPORTED)" "$release/lib" || true

tools=$(ask '*platforms.TOOLS')
# shellcheck disable=SC2086
.ci/apt-install ${PACKAGES-nfs-kernel-server openssh-client $tools}

# `helixbox boards bundle` compiles this for boards of another kind.
mkdir "$release/source"
tar --create --exclude-vcs --exclude=__pycache__ --exclude=./build --exclude='./.*' \
    --exclude=./tests --exclude=./benchmarks . |
    tar --extract --no-same-owner --no-same-permissions --directory "$release/source"

"$release/bin/python" -I -m helixbox.systemd.installer install 9<&-
