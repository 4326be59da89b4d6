package admin_test

import (
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/internal/sandbox"
	"github.com/caracal-proxy/caracal/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const password = "0pen-sesame"

// instance is a cluster whose proxy has both admin listeners.
type instance struct {
	*harness.Cluster
	port, web string
	admin     *sql.DB
}

func freeAddress(t *testing.T) string {
	port, err := sandbox.FreePort()
	harness.Must(t, err)
	return sandbox.Loopback(port)
}

func start(t *testing.T, options harness.Options) *instance {
	in := &instance{port: freeAddress(t), web: freeAddress(t)}
	options.Tables = `items = { key = "id", rule = "mod" }`
	options.Config += fmt.Sprintf("\nadmin.listen = %q\nadmin.http = %q\nusers.root = { admin = true, password = %q }\n", in.port, in.web, password)
	in.Cluster = harness.NewCluster(t, options)
	in.admin = harness.Open(t, in.dsn("root:"+password))
	return in
}

func (in *instance) dsn(login string) string { return login + "@tcp(" + in.port + ")/" }

func (in *instance) fill(t *testing.T) *sql.Conn {
	conn := in.Conn()
	harness.Exec(t, conn, "CREATE TABLE items (id INT PRIMARY KEY, note VARCHAR(20))", "INSERT INTO items (id) VALUES (0), (1), (2), (3)")
	return conn
}

func (in *instance) columns(t *testing.T, command string) []string {
	t.Helper()
	rows, err := in.admin.Query(command)
	harness.Must(t, err)
	defer rows.Close()
	names, err := rows.Columns()
	harness.Must(t, err)
	return names
}

// show returns some columns of a view, a line for each row.
func (in *instance) show(t *testing.T, command string, columns ...string) string {
	t.Helper()
	names, text := in.columns(t, command), ""
	for _, row := range harness.Query(t, in.admin, command) {
		var cells []string
		for _, column := range columns {
			cells = append(cells, row[slices.Index(names, column)])
		}
		text += strings.Join(cells, "|") + "\n"
	}
	return text
}

// await waits until a view has a line.
func (in *instance) await(t *testing.T, line, command string, columns ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got := in.show(t, command, columns...); !strings.Contains("\n"+got, "\n"+line+"\n") {
			return fmt.Errorf("%s lacks %q:\n%s", command, line, got)
		}
		return nil
	})
}

// get returns the status code, a space and the body. The login is "" or "user:password@".
func (in *instance) get(t *testing.T, login, path string) string {
	t.Helper()
	return fetch(t, http.DefaultClient, "http://"+login+in.web+path)
}

func fetch(t *testing.T, client *http.Client, url string) string {
	t.Helper()
	response, err := client.Get(url)
	harness.Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	harness.Must(t, err)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in\n%.6000s", part, text)
		}
	}
}
