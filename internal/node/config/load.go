package config

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

const (
	variablePrefix = "WARREN_"
	fileVariable   = variablePrefix + "CONFIG"
	fileSuffix     = "-file" // turns a secret's name into that of its file
)

// Kubernetes sets such variables for each Service whose name starts with "warren".
var serviceLink = regexp.MustCompile(`_(PORT(_\d+_\w+)?|SERVICE_(HOST|PORT\w*))$`)

// The other subcommands read these, often in a node's own shell or container.
var clientVariables = []string{
	"WARREN_URL", "WARREN_AMQP_URL", "WARREN_USER", "WARREN_PASSWORD", "WARREN_PASSWORD_FILE",
	"WARREN_VHOST", "WARREN_CA_FILE", "WARREN_CERT_FILE", "WARREN_KEY_FILE", "WARREN_TOKEN", "WARREN_TOKEN_FILE", "WARREN_FROM", "WARREN_FROM_AMQP",
}

// assignment is a setting's text, and where the user wrote it.
type assignment struct{ text, origin string }

// layer is what one source says, by the setting's name.
type layer map[string]assignment

// Flags are the settings as a command's flags.
type Flags struct {
	file  string
	given layer
	only  []string // if empty, all settings
}

// AddFlags adds --config and a flag for each setting to set.
func AddFlags(set *pflag.FlagSet) *Flags { return AddFlagsOf(set) }

// AddFlagsOf is AddFlags for a command that reads only the named settings. The others
// keep their defaults, so it need not see the node's flags or be able to read its secrets.
func AddFlagsOf(set *pflag.FlagSet, only ...string) *Flags {
	f := &Flags{given: layer{}, only: only}
	set.SortFlags = false
	set.StringVar(&f.file, "config", "", "TOML `file` with settings")
	for _, s := range f.chosen(declare(&Config{})) {
		usage := s.help
		if s.value.accepts != "" {
			usage += " [" + s.value.accepts + "]"
		}
		flag := set.VarPF(flagValue{s, f.given}, s.name, "", usage)
		flag.Hidden = s.value.kind == kindSecret // there only to be refused with a reason
		if s.value.kind == kindBool {
			flag.NoOptDefVal = "true"
		}
	}
	return f
}

func (f *Flags) chosen(settings []setting) []setting {
	return slices.DeleteFunc(slices.Clone(settings), func(s setting) bool { return len(f.only) > 0 && !slices.Contains(f.only, s.name) })
}

// flagValue only records its text, so that Load can order the sources.
type flagValue struct {
	setting setting
	given   layer
}

func (v flagValue) Type() string   { return v.setting.value.kind }
func (v flagValue) String() string { return v.setting.initial }

func (v flagValue) Set(text string) error {
	if earlier, ok := v.given[v.setting.name]; ok && separators[v.Type()] != "" {
		text = earlier.text + separators[v.Type()] + text
	}
	v.given[v.setting.name] = assignment{text, "--" + v.setting.name}
	return nil
}

// Load returns the settings once the flags are parsed. The environment is in
// the form of os.Environ.
func (f *Flags) Load(environment []string) (*Config, error) {
	c := Default()
	settings := declare(c)
	variables := variablesOf(environment)

	fromFile, err := readFile(cmp.Or(f.file, variables[fileVariable]), settings)
	if err != nil {
		return nil, err
	}
	delete(variables, fileVariable)
	fromVariables := layer{}
	for _, s := range settings {
		if text, ok := variables[s.variable()]; ok {
			fromVariables[s.name] = assignment{text, s.variable()}
			delete(variables, s.variable())
		}
		if _, ok := f.given[s.name]; ok && s.value.kind == kindSecret {
			return nil, fmt.Errorf("--%s would show in the list of processes: use %s or --%s", s.name, s.variable(), s.name+fileSuffix)
		}
	}
	c.UnknownVariables = slices.DeleteFunc(slices.Sorted(maps.Keys(variables)), func(name string) bool {
		return serviceLink.MatchString(name) || slices.Contains(clientVariables, name)
	})

	fromRabbit, err := readRabbitVariables(environment)
	if err != nil {
		return nil, err
	}
	for _, source := range []layer{fromRabbit, fromFile, fromVariables, f.given} {
		if err := source.apply(f.chosen(settings)); err != nil {
			return nil, err
		}
	}
	if err := c.check(); err != nil {
		return nil, err
	}
	return c, nil
}

// variablesOf treats an empty variable as unset, as templates often leave them.
func variablesOf(environment []string) map[string]string {
	variables := map[string]string{}
	for _, entry := range environment {
		if key, text, _ := strings.Cut(entry, "="); strings.HasPrefix(key, variablePrefix) && text != "" {
			variables[key] = text
		}
	}
	return variables
}

func (l layer) apply(settings []setting) error {
	for _, s := range settings {
		given, ok := l[s.name]
		if !ok {
			continue
		}
		if rival, ok := l[s.name+fileSuffix]; ok {
			return fmt.Errorf("%s and %s are both set: keep one", given.origin, rival.origin)
		}
		if err := s.value.set(given.text); err != nil {
			return fmt.Errorf("%s: %w", given.origin, err)
		}
	}
	return nil
}
