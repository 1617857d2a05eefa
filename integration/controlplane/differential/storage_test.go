package differential

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	helpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/csi-translation-lib/plugins"
)

const (
	diskDriver = "disk.example.com"
	poolDriver = "pool.example.com"
)

type storage struct {
	// migrated is set if every node has a CSINode that lists the migrated plugins, as every supported kubelet's does.
	// Only then are there in-tree persistent volumes.
	migrated bool
	// claims are those that any pod of their namespace may use.
	claims []*corev1.PersistentVolumeClaim
}

func (c *cluster) addStorage() {
	c.migrated = c.percent(50)
	for _, node := range c.nodes {
		if c.migrated || c.percent(85) {
			c.addCSINode(node)
		}
	}
	for _, name := range []string{diskDriver, poolDriver} {
		if c.percent(85) {
			c.add(&storagev1.CSIDriver{
				ObjectMeta: metav1.ObjectMeta{Name: name},
				Spec:       storagev1.CSIDriverSpec{StorageCapacity: new(name == poolDriver), PreventPodSchedulingIfMissing: new(c.percent(40))},
			})
		}
	}
	c.addClass("local", helpers.NotSupportedProvisioner, storagev1.VolumeBindingWaitForFirstConsumer)
	c.addClass("disk", diskDriver, storagev1.VolumeBindingWaitForFirstConsumer)
	c.addClass("pool", poolDriver, storagev1.VolumeBindingWaitForFirstConsumer)
	c.addClass("in-tree", plugins.AWSEBSInTreePluginName, storagev1.VolumeBindingWaitForFirstConsumer)
	c.addClass("immediate", diskDriver, storagev1.VolumeBindingImmediate)
	for range c.IntN(6) {
		c.add(&storagev1.CSIStorageCapacity{
			ObjectMeta:        c.meta("capacity", "red"),
			StorageClassName:  pick(c, "pool", "pool", "pool", "disk"),
			NodeTopology:      c.labelSelector(rack),
			Capacity:          pick(c, nil, c.size(), c.size(), c.size()),
			MaximumVolumeSize: pick(c, nil, nil, c.size()),
		})
	}
	onlyLocal := c.percent(60)
	for range c.IntN(3 * len(c.nodes)) {
		volume := c.volume(pick(c, "local", "local", "local", "local", "disk"))
		volume.Status.Phase = pick(c, corev1.VolumeAvailable, corev1.VolumeAvailable, corev1.VolumeAvailable, corev1.VolumeReleased)
		if onlyLocal || c.percent(50) {
			volume.Spec.NodeAffinity = requireLabel(corev1.LabelHostname, "host-"+pick(c, c.nodes...).Name)
		}
	}
}

func (c *cluster) addCSINode(node *corev1.Node) {
	csiNode := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Annotations: map[string]string{
		corev1.MigratedPluginsAnnotationKey: plugins.AWSEBSInTreePluginName + "," + plugins.GCEPDInTreePluginName,
	}}}
	for _, name := range []string{diskDriver, poolDriver, plugins.AWSEBSDriverName, plugins.GCEPDDriverName} {
		if c.percent(85) {
			limit := pick(c, nil, &storagev1.VolumeNodeResources{}, limitOf(0), limitOf(1), limitOf(1), limitOf(2), limitOf(2), limitOf(3))
			csiNode.Spec.Drivers = append(csiNode.Spec.Drivers, storagev1.CSINodeDriver{Name: name, Allocatable: limit})
		}
	}
	if value, set := node.Labels[zone]; set && c.percent(80) {
		node.Labels[plugins.AWSEBSTopologyKey] = value
	}
	c.add(csiNode)
}

func limitOf(count int32) *storagev1.VolumeNodeResources {
	return &storagev1.VolumeNodeResources{Count: &count}
}

func (c *cluster) addClass(name, provisioner string, mode storagev1.VolumeBindingMode) {
	class := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Provisioner: provisioner, VolumeBindingMode: &mode}
	if c.percent(40) {
		class.AllowedTopologies = few(c, func() corev1.TopologySelectorTerm {
			all := []corev1.TopologySelectorLabelRequirement{{Key: zone, Values: some(c, zones...)}, {Key: rack, Values: some(c, "x", "y", "z")}}
			return corev1.TopologySelectorTerm{MatchLabelExpressions: some(c, all...)}
		})
	}
	c.add(class)
}

func (c *cluster) size() *resource.Quantity {
	return resource.NewQuantity(int64(1+c.IntN(4))<<30, resource.BinarySI)
}

func requireLabel(key string, values ...string) *corev1.VolumeNodeAffinity {
	return &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}},
	}}}}
}

func (c *cluster) volume(class string) *corev1.PersistentVolume {
	volume := &corev1.PersistentVolume{ObjectMeta: c.meta("vol", "")}
	volume.Labels = c.labels("speed")
	// Between volumes of one size kube-scheduler chooses at random, so no two are alike.
	size := c.size()
	size.Add(*resource.NewQuantity(int64(c.serial), resource.BinarySI))
	volume.Spec = corev1.PersistentVolumeSpec{
		StorageClassName: class,
		Capacity:         corev1.ResourceList{corev1.ResourceStorage: *size},
		AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce, pick(c, corev1.ReadWriteMany, corev1.ReadWriteOncePod)},
		NodeAffinity:     pick(c, nil, nil, requireLabel(zone, some(c, zones...)...), &corev1.VolumeNodeAffinity{Required: c.nodeSelector()}),
	}
	if c.percent(8) {
		volume.Spec.VolumeMode = new(corev1.PersistentVolumeBlock)
	}
	if c.percent(40) {
		volume.Labels[pick(c, zone, corev1.LabelFailureDomainBetaZone)] = strings.Join(some(c, zones...), "__")
	}
	if c.percent(10) {
		volume.Labels[pick(c, corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaRegion)] = pick(c, "north", "south", "north____south")
	}
	switch {
	case class == "local":
		volume.Spec.Local = &corev1.LocalVolumeSource{Path: "/mnt"}
	case class == "in-tree" && c.migrated:
		volume.Spec.AWSElasticBlockStore = &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: volume.Name}
	default:
		volume.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: pick(c, diskDriver, diskDriver, poolDriver), VolumeHandle: volume.Name}
	}
	c.add(volume)
	return volume
}

// claim adds a claim in any state from unbound to lost.
func (c *cluster) claim(meta metav1.ObjectMeta, boundPercent int) *corev1.PersistentVolumeClaim {
	class := pick(c, "local", "local", "local", "disk", "disk", "pool", "pool", "in-tree")
	if c.percent(3) {
		class = pick(c, "immediate", "missing", "")
	}
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: meta, Spec: corev1.PersistentVolumeClaimSpec{
		StorageClassName: &class,
		AccessModes:      []corev1.PersistentVolumeAccessMode{pick(c, corev1.ReadWriteOnce, corev1.ReadWriteOnce, corev1.ReadWriteMany, corev1.ReadWriteOncePod)},
		Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: *pick(c, c.size(), new(resource.MustParse("1Gi")))}},
	}}
	promise := func() *corev1.PersistentVolume {
		volume := c.volume(class)
		volume.Spec.ClaimRef = &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: pick(c, claim.UID, "")}
		return volume
	}
	switch {
	case c.percent(boundPercent):
		claim.Spec.VolumeName = promise().Name
		claim.Annotations = map[string]string{helpers.AnnBindCompleted: "yes"}
	case c.percent(10):
		promise()
	case c.percent(10):
		claim.Annotations = map[string]string{helpers.AnnSelectedNode: pick(c, c.nodes...).Name}
	case c.percent(10):
		claim.Spec.Selector = c.labelSelector("speed")
	}
	switch c.IntN(200) {
	case 0:
		claim.DeletionTimestamp = new(metav1.Unix(2, 0))
	case 1:
		claim.Status.Phase = corev1.ClaimLost
	case 2:
		claim.Spec.VolumeName = "missing"
	case 3:
		return claim
	}
	c.add(claim)
	return claim
}

func (c *cluster) addVolumes(pod *corev1.Pod, inlinePercent, claimPercent int) {
	add := func(source corev1.VolumeSource) string {
		name := c.meta("source", "").Name
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
		return name
	}
	add(corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{}})
	if c.percent(inlinePercent) {
		for _, source := range few(c, c.inlineDisk) {
			add(source)
		}
	}
	if !c.percent(claimPercent) {
		return
	}
	boundPercent := pick(c, 0, 50, 100)
	if pod.Spec.NodeName != "" {
		boundPercent = 95
	}
	var used []*corev1.PersistentVolumeClaim
	for range pick(c, 1, 1, 2, 2, 3) {
		meta := c.meta("claim", pod.Namespace)
		if c.percent(20) {
			meta.Name = pod.Name + "-" + add(corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}})
			if pod.Spec.NodeName != "" || c.percent(95) {
				meta.OwnerReferences = []metav1.OwnerReference{{UID: pod.UID, Controller: new(true)}}
			}
			c.claim(meta, boundPercent)
			continue
		}
		reusable := slices.DeleteFunc(slices.Clone(c.claims), func(claim *corev1.PersistentVolumeClaim) bool {
			return claim.Namespace != pod.Namespace || slices.Contains(used, claim)
		})
		if len(reusable) == 0 || c.percent(70) {
			reusable = []*corev1.PersistentVolumeClaim{c.claim(meta, boundPercent)}
			if pod.Spec.NodeName != "" {
				c.claims = append(c.claims, reusable[0])
			}
		}
		claim := pick(c, reusable...)
		used = append(used, claim)
		add(corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}})
	}
}

// addAttachments attaches some placed pods' volumes to their nodes, and leaves behind volumes that no pod uses.
// A known difference keeps the probes' own volumes out of the latter: kube-scheduler would count those twice.
func (c *cluster) addAttachments() {
	attach := func(volume, node string) {
		for _, object := range c.objects {
			if found, ok := object.(*corev1.PersistentVolume); ok && found.Name == volume && found.Spec.CSI != nil {
				c.add(&storagev1.VolumeAttachment{ObjectMeta: c.meta("attachment", ""), Spec: storagev1.VolumeAttachmentSpec{
					Attacher: found.Spec.CSI.Driver, NodeName: node, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &found.Name},
				}})
			}
		}
	}
	for _, pod := range c.placed {
		for _, claim := range c.claims {
			if c.percent(50) && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
				return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim.Name
			}) {
				attach(claim.Spec.VolumeName, pod.Spec.NodeName)
			}
		}
	}
	for range c.IntN(4) {
		attach(c.volume("immediate").Name, pick(c, c.nodes...).Name)
	}
}
