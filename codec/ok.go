package codec

import "encoding/binary"

// OK is the packet that ends a successful command or a result's rows.
type OK struct {
	AffectedRows uint64
	InsertID     uint64
	Status       Status
	Warnings     uint16
	Info         []byte       // such as "Rows matched: 1  Changed: 0  Warnings: 0"
	State        SessionState // empty unless CapSessionTrack is on and something changed
}

// ParseOK decodes an OK packet with either header, 0x00 or 0xFE.
//
// The specification has Info run to the end of the packet when session
// tracking is off. MySQL and MariaDB give it a length regardless.
func ParseOK(payload []byte) (ok OK, err error) {
	r := reader{rest: payload}
	if header := r.u8(); header != HeaderOK && header != HeaderEOF {
		r.fail()
	}
	ok.AffectedRows, ok.InsertID = r.lenInt(), r.lenInt()
	ok.Status, ok.Warnings = Status(r.u16()), r.u16()
	if r.more() {
		ok.Info = r.lenBytes()
	}
	if r.more() && ok.Status.Has(StatusSessionStateChanged) {
		ok.State = r.lenBytes()
	}
	return ok, r.check("OK packet")
}

// AppendOK appends an OK packet's payload for a client with caps. State is left
// out if the client cannot take it, and [StatusSessionStateChanged] is set or
// cleared to match.
func AppendOK(dst []byte, ok OK, caps Capability) []byte {
	return appendOKBody(append(dst, HeaderOK), &ok, caps)
}

// AppendEnd appends the payload that ends rows or a field list, in the form
// that a client with caps expects: an OK with header 0xFE, or an EOF packet.
func AppendEnd(dst []byte, ok OK, caps Capability) []byte {
	if caps.Has(CapDeprecateEOF) {
		return appendOKBody(append(dst, HeaderEOF), &ok, caps)
	}
	return AppendEOF(dst, ok.Status, ok.Warnings)
}

func appendOKBody(dst []byte, ok *OK, caps Capability) []byte {
	status := ok.Status &^ StatusSessionStateChanged
	tracked := caps.Has(CapSessionTrack) && len(ok.State) > 0
	if tracked {
		status |= StatusSessionStateChanged
	}
	dst = AppendLenInt(AppendLenInt(dst, ok.AffectedRows), ok.InsertID)
	dst = binary.LittleEndian.AppendUint16(dst, uint16(status))
	dst = binary.LittleEndian.AppendUint16(dst, ok.Warnings)
	if tracked || len(ok.Info) > 0 {
		dst = AppendLenBytes(dst, ok.Info)
	}
	if tracked {
		dst = AppendLenBytes(dst, []byte(ok.State))
	}
	return dst
}

// ParseEOF decodes an EOF packet, which only has a status and a warning count.
func ParseEOF(payload []byte) (ok OK, err error) {
	r := reader{rest: payload}
	r.expect(HeaderEOF)
	ok.Warnings, ok.Status = r.u16(), Status(r.u16())
	if r.more() {
		r.fail()
	}
	return ok, r.check("EOF packet")
}

// AppendEOF appends an EOF packet's payload. A client without
// [CapDeprecateEOF] expects one after each list of definitions.
func AppendEOF(dst []byte, status Status, warnings uint16) []byte {
	dst = binary.LittleEndian.AppendUint16(append(dst, HeaderEOF), warnings)
	return binary.LittleEndian.AppendUint16(dst, uint16(status&^StatusSessionStateChanged))
}
