package command

import "strings"

// Maintenance is ANALYZE, OPTIMIZE, CHECK, CHECKSUM or REPAIR TABLE.
type Maintenance struct {
	Verb   MaintenanceVerb
	Tables []Name
}

// MaintenanceVerb is the first word of a Maintenance.
type MaintenanceVerb string

// The maintenance verbs.
const (
	Analyze  MaintenanceVerb = "ANALYZE"
	Optimize MaintenanceVerb = "OPTIMIZE"
	Check    MaintenanceVerb = "CHECK"
	Checksum MaintenanceVerb = "CHECKSUM"
	Repair   MaintenanceVerb = "REPAIR"
)

func (p *parser) maintenance(verb string) Command {
	c := &Maintenance{Verb: MaintenanceVerb(strings.ToUpper(verb))}
	if c.Verb == Analyze && p.st.Mode.MariaDB && !p.at("table") && (p.at("format") || startsRowStatement(p.st, p.i)) {
		return p.explained(&Explain{Kind: ExplainServer, Analyze: true})
	}
	if c.Verb != Check && c.Verb != Checksum {
		p.acceptAny("no_write_to_binlog", "local")
	}
	p.expectAny("table", "tables")
	c.Tables = list(p, p.name)
	for !p.done() {
		p.maintenanceOption(c.Verb)
	}
	return c
}

func (p *parser) maintenanceOption(verb MaintenanceVerb) {
	switch verb {
	case Analyze:
		if !p.accept("update", "histogram") && !p.accept("drop", "histogram") {
			p.expect("persistent", "for")
		}
		// In MariaDB's grammar more tables can follow the options of one.
		for histogram := p.st.Is(p.i-1, "histogram"); !p.done() && (histogram || !p.at(",")); {
			p.skip()
		}
	case Check:
		if !p.accept("for", "upgrade") {
			p.expectAny("quick", "fast", "medium", "extended", "changed")
		}
	case Checksum:
		p.expectAny("quick", "extended")
	case Repair:
		p.expectAny("quick", "extended", "use_frm")
	case Optimize:
		if p.lockWait(); !p.done() {
			p.fail()
		}
	}
}
