package mycat

import (
	"encoding/xml"
	"fmt"
	"slices"
	"strings"

	"github.com/caracal-proxy/caracal/internal/config"
)

type ruleFile struct {
	XMLName   xml.Name          `xml:"rule"`
	Rules     []ruleElement     `xml:"tableRule"`
	Functions []functionElement `xml:"function"`
}

type ruleElement struct {
	Name      string `xml:"name,attr"`
	Columns   string `xml:"rule>columns"`
	Algorithm string `xml:"rule>algorithm"`
}

type functionElement struct {
	Name       string     `xml:"name,attr"`
	Class      string     `xml:"class,attr"`
	Properties []property `xml:"property"`
}

// placement returns the keys that place a table's rows as a tableRule does, and writes the rule that they name.
func (im *importer) placement(subject, ruleName, schema, table string, shards int) pairs {
	i := slices.IndexFunc(im.ruleFile.Rules, func(r ruleElement) bool { return r.Name == ruleName })
	if i < 0 {
		im.fail("%s: rule.xml has no tableRule %q; define it, or correct the name", subject, ruleName)
		return nil
	}
	rule := im.ruleFile.Rules[i]
	columns := commaList(rule.Columns)
	i = slices.IndexFunc(im.ruleFile.Functions, func(f functionElement) bool { return f.Name == trim(rule.Algorithm) })
	if i < 0 || len(columns) != 1 {
		im.fail("rule.xml: tableRule %q must have one column, and name a function of the file; correct it", ruleName)
		return nil
	}
	e := im.ruleFile.Functions[i]
	f := &function{
		importer: im, subject: fmt.Sprintf("rule.xml: function %q", e.Name), properties: im.expanded(e.Properties),
		rule: ruleName, schema: schema, table: table, shards: shards,
	}
	class := trim(e.Class)
	name, stock := strings.CutPrefix(class, "io.mycat.route.function.")
	if !stock {
		name, stock = strings.CutPrefix(class, "org.opencloudb.route.function.") // up to 1.5
	}
	if !stock || classes[name] == nil {
		im.fail("%s: the class %q is not one of Mycat's own, and Java code cannot be imported; "+
			"if one of those places the rows alike, name it instead", f.subject, class)
		return nil
	}
	classes[name](f)
	keys := pairs{{"key", columns[0]}, {"rule", im.writeRule(e.Name, name, table, f)}}
	if f.readsText {
		keys.add("one_spelling", true)
		im.spelledOnce = append(im.spelledOnce, schema+"."+table)
	}
	return keys
}

// writeRule writes a rule unless it is there already, and returns its name. One
// function gives several rules if its tables have slot files of their own.
func (im *importer) writeRule(name, class, table string, f *function) string {
	body := literal(f.keys) + literal(f.values)
	if name == config.RuleMod || name == config.RuleHash {
		name = "mycat-" + name
	}
	for im.ruleOf[name] != "" && im.ruleOf[name] != body {
		name += "-" + table
	}
	if im.ruleOf[name] == "" {
		im.ruleOf[name] = body
		im.rules.section("rules", name)
		im.rules.comment("Mycat's %s.", class)
		im.rules.setAll(f.keys)
		if f.values != nil {
			im.rules.section("rules", name, "values")
			im.rules.setAll(f.values)
		}
	}
	return name
}
