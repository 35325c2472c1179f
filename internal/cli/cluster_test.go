package cli

import (
	"encoding/json"
	"slices"
	"testing"
)

func TestClusterStatusShowsAnUpgrade(t *testing.T) {
	var status clusterStatus
	err := json.Unmarshal([]byte(`{"quorum": true, "members": [
		{"name": "a", "running": true, "version": "2.0.0", "machine_version": 2},
		{"name": "b", "running": true, "version": "1.0.0", "machine_version": 1}, {"name": "c"}],
		"upgrade": {"under_way": true, "machine_version_in_force": 1, "machine_version_offered": 2,
			"held_back_by": ["b", "c"], "can_go_back": true}}`), &status)
	if err != nil {
		t.Fatal(err)
	}
	header, rows := status.table()
	if column := []string{header[3], rows[0][3], rows[1][3], rows[2][3]}; !slices.Equal(column, []string{"MACHINE", "2", "1", "-"}) {
		t.Errorf("the fourth column is %q", column)
	}
	want := []string{
		"An upgrade is under way: machine version 1 is in force, and 2 is held back by b (older build) and c (down).",
		"Any node can still go back to the older build.",
	}
	if got := status.describeUpgrade(); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
