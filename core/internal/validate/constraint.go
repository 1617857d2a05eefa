package validate

import (
	"cmp"

	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

func requirement(r *allotv1.Requirement) fault {
	return cmp.Or(name("key", r.Key, maxName), specified("operator", r.Operator), texts("values", r.Values))
}

func selector(s *allotv1.Selector) fault {
	return list("requirements", s.GetRequirements(), maxTerms, requirement)
}

func nodeRule(r *allotv1.NodeRule) fault {
	return cmp.Or(list("any_of", r.AnyOf, maxList, selector), text("origin", r.Origin, maxName))
}

func taint(t *allotv1.Taint) fault {
	return cmp.Or(name("key", t.Key, maxName), text("value", t.Value, maxName), text("effect", t.Effect, maxName))
}

func toleration(t *allotv1.Toleration) fault {
	return cmp.Or(
		text("key", t.Key, maxName),
		specified("operator", t.Operator),
		text("value", t.Value, maxName),
		text("effect", t.Effect, maxName),
	)
}

func taskTerm(t *allotv1.TaskTerm) fault {
	if t == nil {
		return set("", false)
	}
	return cmp.Or(
		in("selector", selector(t.Selector)),
		texts("namespaces", t.Namespaces),
		name("topology_key", t.TopologyKey, maxName),
	)
}

func spread(s *allotv1.Spread) fault {
	return cmp.Or(
		in("term", taskTerm(s.Term)),
		require("max_skew", s.MaxSkew >= 1, "must be at least 1"),
		natural("min_domains", s.MinDomains),
		list("scope", s.Scope, maxTerms, nodeRule),
	)
}

func token(t *allotv1.Token) fault {
	return cmp.Or(name("name", t.Name, maxID), text("part", t.Part, maxName))
}

func attachment(a *allotv1.Attachment) fault {
	return cmp.Or(name("kind", a.Kind, maxName), name("id", a.Id, maxID))
}

func nodePreference(p *allotv1.NodePreference) fault {
	return cmp.Or(set("selector", p.Selector != nil), in("selector", selector(p.Selector)), between("weight", p.Weight, 1, 100))
}

func taskPreference(p *allotv1.TaskPreference) fault {
	return cmp.Or(in("term", taskTerm(p.Term)), between("weight", p.Weight, -100, 100))
}
