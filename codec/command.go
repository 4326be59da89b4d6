package codec

import "encoding/binary"

// AppendCommand appends the payload of a command whose argument is the rest of
// the packet: QUERY, STMT_PREPARE, INIT_DB, or with "" one that takes none.
func AppendCommand[S string | []byte](dst []byte, cmd Command, argument S) []byte {
	return append(append(dst, byte(cmd)), argument...)
}

// ParseFieldList decodes COM_FIELD_LIST: a table, and a LIKE pattern for its columns.
func ParseFieldList(payload []byte) (table, pattern []byte, err error) {
	r := reader{rest: payload}
	r.expect(byte(ComFieldList))
	table = r.terminated()
	return table, r.rest, r.check("COM_FIELD_LIST")
}

// AppendFieldList appends COM_FIELD_LIST's payload.
func AppendFieldList(dst []byte, table, pattern string) []byte {
	return append(appendTerminated(append(dst, byte(ComFieldList)), table), pattern...)
}

// ParseSetOption decodes COM_SET_OPTION, which turns multi-statements on or off.
// Like a server, it calls any other option an unknown command.
func ParseSetOption(payload []byte) (multiStatements bool, err error) {
	r := reader{rest: payload}
	r.expect(byte(ComSetOption))
	option := r.u16()
	if option > 1 {
		return false, Errorf(ErUnknownCom, "Unknown command")
	}
	return option == 0, r.check("COM_SET_OPTION")
}

// AppendSetOption appends COM_SET_OPTION's payload.
func AppendSetOption(dst []byte, multiStatements bool) []byte {
	return append(dst, byte(ComSetOption), flag(!multiStatements), 0)
}

// ParseID returns the id that follows the command byte: the statement of
// EXECUTE, SEND_LONG_DATA, FETCH, RESET or CLOSE, or the target of PROCESS_KILL.
func ParseID(payload []byte) (uint32, error) {
	r := reader{rest: payload}
	r.u8()
	id := r.u32()
	return id, r.check("command")
}

// AppendIDCommand appends the payload of a command that takes only an id:
// STMT_RESET, STMT_CLOSE or PROCESS_KILL.
func AppendIDCommand(dst []byte, cmd Command, id uint32) []byte {
	return binary.LittleEndian.AppendUint32(append(dst, byte(cmd)), id)
}
