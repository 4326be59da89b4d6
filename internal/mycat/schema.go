package mycat

import (
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
)

type schemaFile struct {
	XMLName xml.Name `xml:"schema"`
	Schemas []struct {
		Name        string         `xml:"name,attr"`
		DataNode    string         `xml:"dataNode,attr"`
		SQLMaxLimit string         `xml:"sqlMaxLimit,attr"`
		Random      string         `xml:"randomDataNode,attr"`
		Tables      []tableElement `xml:"table"`
	} `xml:"schema"`
	Nodes []struct {
		Name     string `xml:"name,attr"`
		Host     string `xml:"dataHost,attr"`
		Database string `xml:"database,attr"`
	} `xml:"dataNode"`
	Hosts []hostElement `xml:"dataHost"`
}

// tableElement is a <table> or a <childTable>.
type tableElement struct {
	Name          string         `xml:"name,attr"`
	NameSuffix    string         `xml:"nameSuffix,attr"`
	SplitNames    string         `xml:"splitTableNames,attr"`
	DataNode      string         `xml:"dataNode,attr"`
	Rule          string         `xml:"rule,attr"`
	RuleRequired  string         `xml:"ruleRequired,attr"`
	Type          string         `xml:"type,attr"`
	AutoIncrement string         `xml:"autoIncrement,attr"`
	SubTables     string         `xml:"subTables,attr"`
	JoinKey       string         `xml:"joinKey,attr"`
	ParentKey     string         `xml:"parentKey,attr"`
	Children      []tableElement `xml:"childTable"`
}

// node is a dataNode.
type node struct {
	name, host, database string
	rank                 int // in the file
	used                 bool
}

func (n *node) shard() string { return n.host + "/" + n.database }

func shardsOf(nodes []*node) (shards []string) {
	for _, n := range nodes {
		shards = append(shards, n.shard())
	}
	return shards
}

type schema struct {
	name   string
	nodes  []*node // the first has the tables that are not listed
	tables []*table
}

type table struct {
	name          string
	nodes         []*node // nil for a child that follows its parent
	keys          pairs   // all but shards and sequence
	autoIncrement bool
}

func (im *importer) readNodes() {
	im.nodes = map[string]*node{}
	for _, e := range im.schemaFile.Nodes {
		subject := fmt.Sprintf("schema.xml: dataNode %q", e.Name)
		names, hosts, databases := im.names(subject, e.Name), im.names(subject, e.Host), im.names(subject, e.Database)
		if len(names) != len(hosts)*len(databases) {
			im.fail("%s: has %d names for %d hosts and %d databases; give one for each pair", subject, len(names), len(hosts), len(databases))
			continue
		}
		for i, name := range names {
			if im.nodes[name] != nil {
				im.fail("schema.xml: dataNode %q is defined twice; remove one", name)
			}
			im.nodes[name] = &node{name: name, host: hosts[i/len(databases)], database: databases[i%len(databases)], rank: len(im.nodes)}
		}
	}
}

// findNodes resolves a dataNode attribute.
func (im *importer) findNodes(subject, text string) (nodes []*node) {
	list, dealt := strings.CutPrefix(trim(text), "distribute(")
	if dealt {
		list = strings.TrimSuffix(list, ")")
	}
	for _, name := range im.names(subject, list) {
		n := im.nodes[name]
		if n == nil {
			im.fail("%s: there is no dataNode %q; define it, or correct the name", subject, name)
			return nil
		}
		n.used, nodes = true, append(nodes, n)
	}
	if dealt {
		nodes = distribute(nodes, len(im.schemaFile.Hosts))
		im.note("%s: distribute(...) is put in the order that Java 8 and later give it; `caracal verify` confirms it", subject)
	}
	return nodes
}

func (im *importer) readSchemas() (schemas []*schema) {
	for _, e := range im.schemaFile.Schemas {
		s, subject := &schema{name: e.Name}, fmt.Sprintf("schema.xml: schema %q", e.Name)
		for _, t := range e.Tables {
			im.readTables(s, t)
		}
		for _, t := range s.tables {
			s.nodes = append(s.nodes, t.nodes...)
		}
		slices.SortFunc(s.nodes, func(a, b *node) int { return a.rank - b.rank })
		home := im.findNodes(subject, e.DataNode)
		s.nodes = slices.Concat(home, slices.DeleteFunc(slices.Compact(s.nodes), func(n *node) bool { return slices.Contains(home, n) }))
		if len(s.nodes) == 0 {
			im.fail("%s: has no dataNode and no table on one; give it a dataNode", subject)
			continue
		}
		if home == nil {
			im.note("%s: tables that are not listed are no longer an error; they live on %q", subject, s.nodes[0].name)
		}
		if e.Random != "" {
			im.note("%s: randomDataNode is dropped; statements without a table run on %q", subject, s.nodes[0].name)
		}
		if limit := im.number(subject+": sqlMaxLimit", e.SQLMaxLimit, -1); limit >= 0 {
			im.note("%s: sqlMaxLimit is dropped, so a SELECT returns all its rows and not the first %d; add LIMIT where that matters", subject, limit)
		}
		schemas = append(schemas, s)
	}
	return schemas
}

// readTables adds the tables that one element declares.
func (im *importer) readTables(s *schema, e tableElement) {
	subject := fmt.Sprintf("schema.xml: table %q of %q", e.Name, s.name)
	names := commaList(e.Name)
	if e.NameSuffix != "" {
		names = im.dated(subject, trim(e.Name), e.NameSuffix)
	}
	if len(names) > 1 && !isTrue(e.SplitNames) && e.Children != nil {
		im.note("%s: its child tables are dropped, as Mycat ignores those of a list", subject)
		e.Children = nil
	}
	if trim(e.DataNode) == "" || names == nil {
		im.fail("%s: needs a name and a dataNode; add them", subject)
	}
	nodes, parts := im.findNodes(subject, e.DataNode), im.names(subject, e.SubTables)
	for _, name := range names {
		t := &table{name: name, nodes: nodes, autoIncrement: isTrue(e.AutoIncrement)}
		global := strings.EqualFold(trim(e.Type), "global")
		switch {
		case len(nodes) > 1 && (parts != nil || global && e.Children != nil):
			im.fail("%s: a table on several nodes cannot have subTables, nor a global one children; correct it", subject)
		case len(nodes) < 2 && parts == nil:
		case global:
			t.keys.add("global", true)
		case e.Rule == "":
			im.fail(`%s: has no rule, so its rows may be copies or shares; add type="global" if they are copies, or else a rule`, subject)
		default:
			t.keys = im.placement(subject, e.Rule, s.name, name, max(len(nodes), len(parts)))
			if parts != nil {
				t.keys.add("split", parts)
			}
			if isTrue(e.RuleRequired) {
				t.keys.add("require_shard_key", true)
			}
		}
		im.addTable(s, t, e.Children, nodes)
	}
}

// addTable adds a table and its descendants, which are all on the given nodes.
func (im *importer) addTable(s *schema, t *table, children []tableElement, nodes []*node) {
	s.tables = append(s.tables, t)
	for _, e := range children {
		child := &table{name: trim(e.Name), autoIncrement: isTrue(e.AutoIncrement)}
		if len(nodes) == 1 {
			child.nodes = nodes
		} else {
			child.keys = pairs{{"key", trim(e.JoinKey)}, {"parent", t.name + "." + trim(e.ParentKey)}}
		}
		im.addTable(s, child, e.Children, nodes)
	}
}

func (im *importer) writeSchema(out *document, s *schema) {
	var names []string
	for _, n := range s.nodes {
		names = append(names, n.name)
	}
	out.section("databases", s.name)
	out.set("shards", shardsOf(s.nodes))
	out.comment("Mycat's names for them, for hints and EXPLAIN.")
	out.set("data_nodes", names)
	if s.tables != nil {
		out.section("databases", s.name, "tables")
		im.note("schema.xml: table names now match as the servers match them; a table that is spelled in another case here is refused until that is corrected, and `caracal check` lists them")
	}
	seen := map[string]bool{}
	for _, t := range s.tables {
		if seen[strings.ToLower(t.name)] {
			im.fail("schema.xml: table %q of %q is defined twice; remove one", t.name, s.name)
		}
		seen[strings.ToLower(t.name)] = true
		keys := slices.Clone(t.keys)
		if t.nodes != nil && (t.keys == nil || !slices.Equal(t.nodes, s.nodes)) {
			keys.add("shards", shardsOf(t.nodes))
		}
		if sequence := im.sequenceOf(s, t); sequence != "" {
			keys.add("sequence", sequence)
		}
		out.set(t.name, keys)
	}
	if im.sequences.home == s.name && im.sequences.all != nil {
		out.section("databases", s.name, "sequences")
		out.comment("NEXT VALUE FOR MYCATSEQ_name finds these from every database.")
		out.setAll(im.sequences.all)
	}
}
