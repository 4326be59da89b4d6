// Package codec is MySQL's client/server wire format, for both sides.
//
// A packet is one message. On the wire it is one or more frames, each a
// four-byte header and up to [MaxFrame] bytes of the packet's payload.
//
// Parse functions take a payload and return views: every []byte in the result
// points into that payload and lives as long as it does. They never panic; bad
// bytes give an [*Error] with code [ErMalformedPacket]. Append functions add a
// payload, without a header, to dst; [BeginPacket] and [EndPacket] frame it.
// Apart from the handshake and errors, nothing allocates once dst has room.
//
// Only protocol 4.1 is spoken, without compression, query attributes or
// MariaDB's extensions. The format is specified at
// https://dev.mysql.com/doc/dev/mysql-server/latest/PAGE_PROTOCOL.html.
package codec
