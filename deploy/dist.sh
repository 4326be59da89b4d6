#!/bin/sh
# Packs BIN/caracal-ARCH as an archive and a .deb. `make dist` runs it.
# Usage: dist.sh VERSION ARCH BIN DIST
set -eu
version=$1 arch=$2 bin=$3 out=$4
umask 022
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

name=caracal-$version-linux-$arch
make --silent --no-print-directory files BIN="$bin" BINARY="$bin/caracal-$arch" DESTDIR="$stage" PREFIX="/$name"
tar -C "$stage" --owner=0 --group=0 --sort=name -czf "$out/$name.tar.gz" "$name"

root=$stage/root
mkdir -p "$root/DEBIAN" "$root/etc/caracal"
mv "$stage/$name" "$root/usr"
mv "$root/usr/share/doc/caracal/LICENSE" "$root/usr/share/doc/caracal/copyright"
mv "$root/usr/share/zsh/site-functions" "$root/usr/share/zsh/vendor-completions"
install -D -m 644 deploy/caracal.service "$root/lib/systemd/system/caracal.service"
install -m 755 deploy/debian/postinst deploy/debian/prerm "$root/DEBIAN"

# Debian's versions start with a digit, and a pre-release sorts first by its tilde.
case $version in
v[0-9]* | [0-9]*.*) number=$(echo "${version#v}" | sed 's/-\(alpha\|beta\|rc\)/~\1/; y/-/+/') ;;
*) number=0~$(echo "$version" | tr - +) ;;
esac
sed "s/@VERSION@/$number/; s/@ARCH@/$arch/" deploy/debian/control >"$root/DEBIAN/control"
dpkg-deb --root-owner-group -Zgzip --build "$root" "$out/caracal_${number}_$arch.deb"
