package discovery

import (
	"hash/fnv"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Fingerprint stands for the environment of a program, to tell its copies apart. It maps a variable's name to a hash of 16 bits.
// That is too short to hold a key, but enough to confirm a guess at a short value. It is nil where the environment is out of reach.
type Fingerprint map[string]uint16

// NewFingerprint leaves out passwords, the variables that give the program a port, and those of a terminal or a login.
func NewFingerprint(env []string, port int) Fingerprint {
	if len(env) == 0 {
		return nil
	}
	f, portText := Fingerprint{}, strconv.Itoa(port)
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		name = strings.ToUpper(name) // Windows keeps no one spelling
		givesPort := hasWord(name, "PORT") || withoutPort(value, portText) != value && !choosesModel(name)
		if givesPort || isIncidental(name) || isLocale(name, value) || isPassword(name, value) {
			continue
		}
		hash := fnv.New32a()
		if !isOfShell(name) {
			hash.Write([]byte(withoutLogin(value)))
		}
		f[strings.Clone(name)] = uint16(hash.Sum32() ^ hash.Sum32()>>16)
	}
	return f
}

// withoutLogin returns what follows a URL's user and password. It returns any other value whole.
func withoutLogin(value string) string {
	if _, rest, isURL := strings.Cut(value, "://"); isURL {
		return rest[strings.LastIndex(rest, "@")+1:]
	}
	return value
}

// Prefers is positive if f is more like a than like b, negative if it is more like b, and else 0.
// Variables that choose a model decide first, and then those that choose a device.
func (f Fingerprint) Prefers(a, b Fingerprint) int {
	if f == nil {
		return 0
	}
	models, devices, others := a.differences(b)
	for _, names := range [][]string{models, devices, others} {
		if lead := f.agreements(a, names) - f.agreements(b, names); lead != 0 {
			return lead
		}
	}
	return 0
}

// ChoosesModelOf reports whether f agrees with own in each variable that gave own another model than twin.
func (f Fingerprint) ChoosesModelOf(own, twin Fingerprint) bool {
	models, _, _ := own.differences(twin)
	return f == nil || f.agreements(own, models) == len(models)
}

// MayBe reports whether f may be that of the program that had own, given that another copy of it had twin.
func (f Fingerprint) MayBe(own, twin Fingerprint) bool {
	decisive, devices, _ := own.differences(twin)
	if decisive == nil {
		decisive = devices
	}
	return f == nil || f.agreements(own, decisive) == len(decisive) && f.Prefers(own, twin) >= 0
}

// differences returns the variables that tell two copies apart: those that choose a model, those that choose a device, and the others.
func (f Fingerprint) differences(o Fingerprint) (models, devices, others []string) {
	if f == nil || o == nil {
		return nil, nil, nil
	}
	all := maps.Clone(f)
	maps.Copy(all, o)
	for name := range all {
		switch {
		case f.agrees(o, name):
		case choosesModel(name):
			models = append(models, name)
		case choosesDevice(name):
			devices = append(devices, name)
		default:
			others = append(others, name)
		}
	}
	// Copies that were started in different ways, say at login and in a shell, differ in many variables that neither reads.
	const mostSetByHand = 6
	if len(others) > mostSetByHand {
		others = slices.DeleteFunc(others, func(name string) bool { return !f.has(name) || !o.has(name) })
	}
	return models, devices, slices.DeleteFunc(others, isOfShell)
}

func (f Fingerprint) agreements(o Fingerprint, names []string) (n int) {
	for _, name := range names {
		if f.agrees(o, name) {
			n++
		}
	}
	return n
}

func (f Fingerprint) agrees(o Fingerprint, name string) bool {
	return f[name] == o[name] && f.has(name) == o.has(name)
}

func (f Fingerprint) has(name string) bool {
	_, ok := f[name]
	return ok
}
