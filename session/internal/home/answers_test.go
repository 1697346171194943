package home

import "testing"

func TestAnswersLeaveTheRestOfTheText(t *testing.T) {
	paths := [][]string{{"p", "/x", "trust"}, {"p", "/x", "tools"}, {"theme"}}
	const box = `{"hook": 1, "p": {"/x": {"trust": true, "tools": ["a", /* b */], "hook": 2}, "/y": {"trust": true}}}`
	const answers = `"tools":["a"],"trust":true`
	for host, want := range map[string]string{
		`{}`:                               `{"p":{"/x":{` + answers + `}}}`,
		"\ufeff{ /* none */ }":             "\ufeff" + `{"p":{"/x":{` + answers + `}} /* none */ }`,
		`{"z": 1, "p": {"/y": {}},}`:       `{"z": 1, "p": {"/x":{` + answers + `},"/y": {}},}`,
		`{"p": {"/x": {"tools": [ ]}}}`:    `{"p": {"/x": {"trust":true,"tools": ["a"]}}}`,
		`{"p": {"/x": {}}, "p": {}}`:       `{"p": {"/x": {}}, "p": {"/x":{` + answers + `}}}`,
		`{"p": [{"/x": {"trust": null}}]}`: `{"p": [{"/x": {"trust": null}}]}`,
		`{"p": {`:                          `{"p": {`,
		`[]`:                               `[]`,
	} {
		if got := string(keepAnswers([]byte(host), []byte(box), paths)); got != want {
			t.Errorf("%s became %s, want %s", host, got, want)
		}
	}
	for _, box := range []string{`{"theme": nonsense}`, `{"theme": 1} }`, `[{"theme": 1}]`, ``} {
		if got := string(keepAnswers([]byte("{}"), []byte(box), paths)); got != "{}" {
			t.Errorf("took %s from %s", got, box)
		}
	}
}
