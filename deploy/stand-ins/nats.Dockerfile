# Stands in for the official `nats:alpine` image: nats-server on PATH, BusyBox, and nothing else.
FROM maggiordomo-stand-in/debian AS parts
RUN apt-get update -qq && cd /tmp && apt-get download -qq nats-server busybox-static \
    && for package in *.deb; do dpkg -x "$package" unpacked; done \
    && mkdir -p /image/bin && mkdir -m 1777 /image/tmp \
    && cp unpacked/usr/sbin/nats-server unpacked/usr/bin/busybox /image/bin \
    && for applet in $(/image/bin/busybox --list | grep -vx busybox); do ln -s busybox "/image/bin/$applet"; done \
    && cp -L --parents $(ldd /image/bin/nats-server | grep -o '/[^ ]*') /image

FROM scratch
COPY --from=parts /image /
CMD ["nats-server"]
