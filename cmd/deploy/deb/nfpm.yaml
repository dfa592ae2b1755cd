name: apogee
arch: ${ARCH}
version: ${VERSION}
section: net
maintainer: The Apogee project
license: Apache-2.0
description: |
  Message broker that takes the place of Apache RocketMQ
  One binary runs a name server and a broker for unmodified RocketMQ clients,
  with a command line, a web console and metrics.
depends: [adduser, init-system-helpers]
contents:
  - { src: "${BINARY}", expand: true, dst: /usr/bin/apogee, file_info: { mode: 0755 } }
  - { src: cmd/deploy/deb/apogee.service, dst: /lib/systemd/system/apogee.service, file_info: { mode: 0644 } }
  - { src: LICENSE, dst: /usr/share/doc/apogee/copyright, file_info: { mode: 0644 } }
  # It may hold passwords.
  - { src: cmd/deploy/deb/broker.conf, dst: /etc/apogee/broker.conf, type: config|noreplace, file_info: { mode: 0640, group: apogee } }
scripts:
  preinstall: cmd/deploy/deb/preinst
  postinstall: cmd/deploy/deb/postinst
  preremove: cmd/deploy/deb/prerm
  postremove: cmd/deploy/deb/postrm
