package differential

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// pod has labels, and a size that is put together in any of the ways that Kubernetes has.
func (c *cluster) pod(kind string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: c.meta(kind, pick(c, "red", "red", "red", "green", "blue"))}
	pod.Labels = c.labels("app", "tier")
	container := func() corev1.Container {
		return corev1.Container{Name: c.meta("container", "").Name, Resources: corev1.ResourceRequirements{Requests: c.requests()}}
	}
	pod.Spec.Containers = few(c, container)
	if c.percent(25) {
		pod.Spec.InitContainers = few(c, container)
		for i := range pod.Spec.InitContainers {
			if c.percent(50) {
				pod.Spec.InitContainers[i].RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
			}
		}
	}
	if c.percent(10) {
		pod.Spec.Overhead = c.requests()
	}
	if c.percent(10) {
		pod.Spec.Resources = &corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(pick(c, "3", "4"))}}
	}
	return pod
}

func (c *cluster) requests() corev1.ResourceList {
	list := corev1.ResourceList{}
	maybe := func(percent int, name corev1.ResourceName, amounts ...string) {
		if c.percent(percent) {
			list[name] = resource.MustParse(pick(c, amounts...))
		}
	}
	maybe(60, corev1.ResourceCPU, "0", "250m", "500m", "1")
	maybe(50, corev1.ResourceMemory, "100M", "1Gi", "2G")
	maybe(10, corev1.ResourceEphemeralStorage, "5Gi", "6Gi")
	maybe(6, gpu, "0", "1", "2")
	// kube-scheduler tells an empty list from none, and an API server sends only the latter.
	if len(list) == 0 {
		return nil
	}
	return list
}

// resize leaves a pod part of the way through a change of size.
func (c *cluster) resize(pod *corev1.Pod) {
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, AllocatedResources: c.requests(), Resources: &corev1.ResourceRequirements{Requests: c.requests()},
		})
	}
	if c.percent(30) {
		pod.Status.AllocatedResources, pod.Status.Resources = c.requests(), &corev1.ResourceRequirements{Requests: c.requests()}
	}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodResizePending, Reason: pick(c, corev1.PodReasonInfeasible, corev1.PodReasonDeferred)}}
}

func (c *cluster) addPorts(pod *corev1.Pod, percent int) {
	if !c.percent(percent) {
		return
	}
	container := &pod.Spec.Containers[0]
	if len(pod.Spec.InitContainers) > 0 {
		container = &pod.Spec.InitContainers[0]
	}
	container.Ports = few(c, func() corev1.ContainerPort {
		return corev1.ContainerPort{
			HostPort: pick[int32](c, 0, 80, 80, 80, 443),
			Protocol: pick(c, "", corev1.ProtocolTCP, corev1.ProtocolTCP, corev1.ProtocolUDP),
			HostIP:   pick(c, "", "0.0.0.0", "192.0.2.1", "192.0.2.2", "::"),
		}
	})
}

func (c *cluster) addConstraints(pod *corev1.Pod) {
	spec, affinity := &pod.Spec, &corev1.Affinity{}
	spec.Affinity = affinity
	if c.percent(60) {
		spec.Tolerations = few(c, c.toleration)
	}
	if c.percent(10) {
		spec.NodeSelector = map[string]string{zone: pick(c, zones...)}
	}
	if c.percent(25) {
		affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: c.nodeSelector()}
	}
	if c.percent(18) {
		affinity.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: few(c, c.podTerm)}
	}
	if c.percent(15) {
		affinity.PodAntiAffinity = c.antiAffinity()
	}
	if c.percent(30) {
		for _, key := range some(c, zone, rack, corev1.LabelHostname) {
			spec.TopologySpreadConstraints = append(spec.TopologySpreadConstraints, c.spread(key))
		}
	}
	if c.percent(4) {
		spec.Containers[0].RestartPolicyRules = []corev1.ContainerRestartRule{{Action: corev1.ContainerRestartRuleActionRestartAllContainers}}
	}
	if c.percent(4) {
		spec.HostNetwork, spec.HostUsers = true, new(false)
	}
	if c.percent(4) {
		spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{BindMountOptions: []string{"noexec"}}}
	}
}

func (c *cluster) toleration() corev1.Toleration {
	toleration := corev1.Toleration{
		Key:      pick(c, "dedicated", "level", "level", corev1.TaintNodeUnschedulable),
		Operator: pick(c, "", corev1.TolerationOpEqual, corev1.TolerationOpExists, corev1.TolerationOpLt, corev1.TolerationOpGt),
		Effect:   pick(c, "", "", corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute),
	}
	switch toleration.Operator {
	case corev1.TolerationOpExists:
		toleration.Key = pick(c, toleration.Key, "")
	case corev1.TolerationOpLt, corev1.TolerationOpGt:
		toleration.Value = pick(c, "-1", "1", "3", "5", "9")
	default:
		toleration.Value = pick(c, "", "1", "5", "05", "x")
	}
	return toleration
}

func (c *cluster) nodeSelector() *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: few(c, func() (term corev1.NodeSelectorTerm) {
		if c.percent(80) {
			term.MatchExpressions = few(c, c.nodeRequirement)
		}
		if c.percent(25) {
			term.MatchFields = []corev1.NodeSelectorRequirement{{
				Key: metav1.ObjectNameField, Operator: pick(c, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn), Values: []string{pick(c, c.nodes...).Name},
			}}
		}
		return term
	})}
}

func (c *cluster) nodeRequirement() corev1.NodeSelectorRequirement {
	switch c.IntN(3) {
	case 0:
		return corev1.NodeSelectorRequirement{Key: zone, Operator: pick(c, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn), Values: some(c, zones...)}
	case 1:
		return corev1.NodeSelectorRequirement{Key: pick(c, rack, generation), Operator: pick(c, corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist)}
	}
	return corev1.NodeSelectorRequirement{
		Key: generation, Operator: pick(c, corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt), Values: []string{pick(c, "1", "2", "02", "3", "-1", "new")},
	}
}

func (c *cluster) labelSelector(keys ...string) *metav1.LabelSelector {
	switch n := c.IntN(20); {
	case n == 0:
		return nil
	case n < 3:
		return &metav1.LabelSelector{}
	case n < 10:
		return &metav1.LabelSelector{MatchLabels: map[string]string{pick(c, keys...): pick(c, "x", "y", "z")}}
	}
	return &metav1.LabelSelector{MatchExpressions: few(c, func() metav1.LabelSelectorRequirement {
		if c.percent(30) {
			return metav1.LabelSelectorRequirement{Key: pick(c, keys...), Operator: pick(c, metav1.LabelSelectorOpExists, metav1.LabelSelectorOpDoesNotExist)}
		}
		return metav1.LabelSelectorRequirement{
			Key: pick(c, keys...), Operator: pick(c, metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn), Values: some(c, "x", "y", "z"),
		}
	})}
}

func (c *cluster) podTerm() corev1.PodAffinityTerm {
	term := corev1.PodAffinityTerm{LabelSelector: c.labelSelector("app", "tier"), TopologyKey: pick(c, zone, rack, corev1.LabelHostname)}
	if c.percent(30) {
		term.Namespaces = some(c, namespaces...)
	}
	if c.percent(35) {
		term.NamespaceSelector = c.labelSelector("team")
	}
	if c.percent(15) {
		term.MatchLabelKeys = []string{"tier"}
	} else if c.percent(10) {
		term.MismatchLabelKeys = []string{"tier"}
	}
	return term
}

func (c *cluster) antiAffinity() *corev1.PodAntiAffinity {
	return &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: few(c, c.podTerm)}
}

// mergeLabelKeys does to a new pod's affinity what the API server does.
func mergeLabelKeys(pod *corev1.Pod) {
	var terms []corev1.PodAffinityTerm
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.PodAffinity != nil {
		terms = append(terms, affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution...)
	}
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.PodAntiAffinity != nil {
		terms = append(terms, affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution...)
	}
	for _, term := range terms {
		merge := func(keys []string, operator metav1.LabelSelectorOperator) {
			for _, key := range keys {
				if value, set := pod.Labels[key]; set && term.LabelSelector != nil {
					term.LabelSelector.MatchExpressions = append(term.LabelSelector.MatchExpressions,
						metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}})
				}
			}
		}
		merge(term.MatchLabelKeys, metav1.LabelSelectorOpIn)
		merge(term.MismatchLabelKeys, metav1.LabelSelectorOpNotIn)
	}
}

func (c *cluster) spread(key string) corev1.TopologySpreadConstraint {
	honor, ignore := new(corev1.NodeInclusionPolicyHonor), new(corev1.NodeInclusionPolicyIgnore)
	constraint := corev1.TopologySpreadConstraint{
		TopologyKey:        key,
		MaxSkew:            pick[int32](c, 1, 1, 1, 2),
		WhenUnsatisfiable:  corev1.DoNotSchedule,
		LabelSelector:      c.labelSelector("app", "tier"),
		MinDomains:         pick(c, nil, nil, new(int32(2)), new(int32(3)), new(int32(5))),
		NodeAffinityPolicy: pick(c, nil, honor, ignore),
		NodeTaintsPolicy:   pick(c, nil, honor, ignore),
	}
	// A known difference: Allot takes a cordon for its taint at once, and kube-scheduler when the taint arrives.
	if c.earlyCordon {
		constraint.NodeTaintsPolicy = ignore
	}
	if c.percent(20) {
		constraint.MatchLabelKeys = some(c, "app", "tier")
	}
	if c.percent(15) {
		constraint.WhenUnsatisfiable, constraint.MinDomains = corev1.ScheduleAnyway, nil
	}
	return constraint
}

func (c *cluster) inlineDisk() (source corev1.VolumeSource) {
	name, readOnly := fmt.Sprint("vol-", c.IntN(2)), c.percent(40)
	switch c.IntN(4) {
	case 0:
		source.GCEPersistentDisk = &corev1.GCEPersistentDiskVolumeSource{PDName: name, ReadOnly: readOnly}
	case 1:
		source.AWSElasticBlockStore = &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: name, ReadOnly: readOnly}
	case 2:
		source.ISCSI = &corev1.ISCSIVolumeSource{IQN: name, ReadOnly: readOnly}
	default:
		source.RBD = &corev1.RBDVolumeSource{CephMonitors: some(c, "m1", "m2", "m3"), RBDPool: "pool", RBDImage: name, ReadOnly: readOnly}
	}
	return source
}
