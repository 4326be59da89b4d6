package writes_test

import (
	"testing"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/test/harness"
)

func TestRepeatedHour(t *testing.T) {
	// Clocks go back from 03:00 to 02:00 on 2024-10-27.
	harness.Must(t, harness.HostA(t).Exec(
		"INSERT IGNORE INTO mysql.time_zone VALUES (9999, 'N')",
		"INSERT IGNORE INTO mysql.time_zone_name VALUES ('Test/Autumn', 9999)",
		"INSERT IGNORE INTO mysql.time_zone_transition_type VALUES (9999, 0, 3600, 0, 'W'), (9999, 1, 7200, 1, 'S')",
		"INSERT IGNORE INTO mysql.time_zone_transition VALUES (9999, 1711846800, 1), (9999, 1729990800, 0)"))
	c := harness.NewCluster(t, harness.Options{Tables: `moments = { key = "id", rule = "mod" }`})
	conn := harness.Dial(t, c.Login(0))
	for _, sql := range []string{
		"CREATE TABLE moments (id INT PRIMARY KEY, at TIMESTAMP NULL)",
		"INSERT INTO moments VALUES (1, FROM_UNIXTIME(1729992600)), (2, FROM_UNIXTIME(1729996200)), (3, NULL)",
		"SET time_zone = 'Test/Autumn'",
		"INSERT INTO moments SELECT id + 9, at FROM moments WHERE id > 1",
	} {
		_, err := conn.Exec(sql)
		harness.Must(t, err)
	}
	if _, err := conn.Exec("INSERT INTO moments SELECT id + 21, at FROM moments"); codec.ErrorCode(err) != codec.ErNotSupportedYet {
		t.Errorf("copying the second 02:30 gives %v, and is not refused", err)
	}
}
