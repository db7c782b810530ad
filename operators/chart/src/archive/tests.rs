//! Archives that are written byte by byte, as no well-behaved tool would write them.

use std::io::Write;

use tar::EntryType;

use super::*;

const CHART: (&str, &[u8]) = ("web/Chart.yaml", b"apiVersion: v2\nname: web\nversion: 1.2.3\n");
const OUTSIDE: &[u8] = b"\xEF\xBB\xBF{\"$ref\": \"other.json\", \"type\": \"object\"}";

fn entry(name: &str, kind: EntryType, size: u64, content: &[u8]) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    let mut bytes = [header.as_bytes(), content].concat();
    bytes.resize(bytes.len().next_multiple_of(512), 0);
    bytes
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn pack(files: &[(&str, &[u8])]) -> Vec<u8> {
    let entries = files.iter().map(|(name, content)| entry(name, EntryType::Regular, content.len() as u64, content));
    gzip(&entries.collect::<Vec<_>>().concat())
}

/// Each file as `path=content`, with the files of packed subcharts in their place.
fn unpack(archive: &mut dyn Read) -> Vec<String> {
    let mut files = Vec::new();
    entries::each(archive, &Budget::default(), &mut |file| {
        match path::role(&file.path) {
            Role::Description => {}
            Role::PackedSubchart => files.extend(unpack(file.content).iter().map(|inner| format!("packed:{inner}"))),
            _ => files.push(format!("{}={}", file.path, io::read_to_string(&mut file.content)?)),
        }
        Ok(())
    })
    .unwrap();
    files
}

#[test]
fn a_chart_gives_its_name_and_whether_any_part_has_crds() {
    let plain = inspect(&pack(&[CHART, ("web/crds/README.md", b""), ("web/files/crds/a.yaml", b"")])).unwrap();
    assert_eq!(plain, Contents { name: "web".into(), version: "1.2.3".into(), ..Contents::default() });
    let packed = pack(&[CHART, ("web/crds/a.yaml", b"")]);
    for file in [("web/charts/a/charts/b/crds/c/d.yml", &b""[..]), ("web/charts/a/charts/b-1.tgz", &packed)] {
        assert!(inspect(&pack(&[CHART, file])).unwrap().has_crds, "{}", file.0);
    }
}

#[test]
fn what_is_no_chart_is_refused_with_the_cause() {
    let whole = pack(&[CHART]);
    for (archive, cause) in [
        (b"\n<!DOCTYPE html>".to_vec(), "a web page"),
        (Vec::new(), "empty"),
        (vec![0; MAX_BYTES + 1], "larger than 20 MiB"),
        (gzip(&[b'x'; 600]), "no tar archive"),
        (whole[..whole.len() / 2].to_vec(), "damaged"),
        (pack(&[("web/values.yaml", b"")]), "no Chart.yaml"),
        (pack(&[("web/Chart.yaml", b"name: web")]), "needs a version"),
        (pack(&[CHART, ("web/charts/a.tgz", b"text")]), "in the subchart charts/a.tgz"),
        (gzip(&entry("web/a", EntryType::Symlink, 0, b"")), "a link"),
        (gzip(&entry("web/a", EntryType::Link, 0, b"")), "a link"),
        (gzip(&entry("web/a", EntryType::Regular, 600, b"")), "ends within a file"),
        (gzip(&entry("web/a", EntryType::Regular, 101 << 20, b"")), "100 MiB when unpacked"),
        (gzip(&entry("name", EntryType::GNULongName, 2 << 20, &vec![b'a'; 2 << 20])), "header is larger"),
    ] {
        let message = inspect(&archive).unwrap_err().to_string();
        assert!(message.contains(cause), "{cause}: {message}");
    }
}

#[test]
fn a_path_that_leaves_the_chart_is_refused() {
    for name in ["web/../a", "web/a/../../b", "web\\..\\a", "/tmp/a", "../a", "web//a", "Chart.yaml", "web\\c:\\a"] {
        assert_eq!(inspect(&pack(&[CHART, (name, b"")])), Err(Flaw::Outside(name.into())));
    }
}

#[test]
fn subcharts_share_the_limits() {
    let nested = (0..=MAX_DEPTH).fold(pack(&[CHART]), |inner, _| pack(&[CHART, ("web/charts/a.tgz", &inner)]));
    assert_eq!(inspect(&nested), Err(Flaw::TooDeep(MAX_DEPTH)));

    let large = gzip(&entry("web/a", EntryType::Regular, MAX_UNPACKED_BYTES - 4096, b""));
    let outer = pack(&[CHART, ("web/a", &[0; 4096]), ("web/charts/a.tgz", &large)]);
    assert_eq!(inspect(&outer), Err(Flaw::TooLargeUnpacked));

    let many = pack(&[CHART; 1].into_iter().chain([("web/a", &b""[..]); 1000]).collect::<Vec<_>>());
    assert!(matches!(inspect(&pack(&[("web/charts/a.tgz", &many[..]); 20])), Err(Flaw::TooManyFiles(_))));
}

#[test]
fn every_schema_is_confined_however_it_is_spelled() {
    let packed = [entries::BYTE_ORDER_MARK, &pack(&[CHART, ("other\\values.schema.json", OUTSIDE)])].concat();
    let archive = pack(&[
        CHART,
        ("web/./values.schema.json", OUTSIDE),
        ("other/a/..//values.schema.json", OUTSIDE),
        ("web\\charts/a\\values.schema.json", OUTSIDE),
        ("web/charts/b.tgz", &packed),
        ("web/files/values.schema.json", b"data"),
    ]);
    let expected = ["", "", "charts/a/", "packed:"].map(|at| format!(r#"{at}values.schema.json={{"type":"object"}}"#));
    let files = unpack(&mut for_rendering(&archive).unwrap().as_slice());
    assert_eq!(files[..4], expected);
    assert_eq!(files[4..], ["files/values.schema.json=data"]);
}

#[test]
fn without_templates_the_rest_stays() {
    let inner = [CHART, ("web/templates/a", b""), ("web/values.schema.json", b"{}"), ("web/crds/a.yaml", b"crd")];
    let packed = pack(&inner);
    let outer = [("web/charts/a.tgz", &packed[..]), ("web/charts/b/templates/a", b""), ("web/values.yaml", b"a: 1")];
    let archive = without_templates(&pack(&[&inner[..], &outer].concat())).unwrap();
    assert_eq!(unpack(&mut archive.as_slice()), ["crds/a.yaml=crd", "packed:crds/a.yaml=crd", "values.yaml=a: 1"]);
}
